import random
import uuid
from datetime import date, timedelta

import pytest
from django.utils import timezone

from abstraction.stopping import Passage, Rule
from analysis.forecast import reads_left
from analysis.progress import Progress


def test_the_dashboard_adds_up(trial, wait):
    filler = "word " * 298
    trial.start(
        ("p", 1, f"{filler}."),
        ("p", 2, "hospice yes"),
        ("p", 3, "hospice, closed unread"),
        *[("q", n, f"hospice {n}") for n in range(1, 31)],
        *[("r", n, f"hospice {n}") for n in range(1, 31)],
    )
    ann, sitting = trial.member("ann"), str(uuid.uuid4())
    assignment = ann.take()
    for n in range(41):
        ann.post(ann.base + "time/", sitting=sitting, seconds=10 * n)
        if n < 40:
            wait(seconds=10)
            assignment = ann.answer(assignment, "yes" if "yes" in assignment["text"] else "no")[
                "assignment"
            ]
    progress = Progress(trial.protocol)
    assert {
        name: progress.totals[name] for name in ("notes", "flagged", "read", "closed", "to_read")
    } == {
        "notes": 63,
        "flagged": 62,
        "read": 40,
        "closed": 1,
        "to_read": 21,
    }
    assert (progress.resolved, progress.seconds_per_passage) == (1, pytest.approx(10))
    assert progress.hours_by_hand == pytest.approx(301 / 300 / 60)
    assert progress.hours_left == pytest.approx(21 * 10 / 3600, rel=0.1)
    assert progress.finish_date == timezone.localdate() + timedelta(1)
    assert progress.stalled == []
    wait(minutes=3)
    assert [lease.user for lease in Progress(trial.protocol).stalled] == [ann.user]


def test_a_coordinator_can_release_a_stalled_lease(trial):
    ann, bob = trial.start(("p", 1, "hospice")).member("ann"), trial.member("bob")
    ann.take()
    trial.member("cy", "coordinator").browser.post(
        f"/studies/trial/outcomes/goc/release/{ann.user.pk}/"
    )
    assert bob.next()["state"] == "assigned"


def synthetic_review(rng, earliest_first):
    """Patients with an event have more flagged passages, as they do in life."""
    charts, truth = [], {}
    for _ in range(1500):
        has_event = rng.random() < 0.35
        size = 1 + int(rng.expovariate(1 / (12 if has_event else 4)))
        places = [rng.getrandbits(50) for _ in range(size)]
        days = sorted(rng.randrange(60) for _ in places)
        chart = []
        for number, place in zip(days, sorted(places) if earliest_first else places, strict=True):
            truth[place] = "yes" if has_event and rng.random() < 0.4 else "no"
            chart.append(Passage(place, date(2021, 1, 1) + timedelta(number), place, ""))
        charts.append(sorted(chart, key=lambda passage: passage.place))
    return charts, truth


@pytest.mark.parametrize("earliest_first", [True, False])
def test_the_forecast_is_near_what_the_queue_then_serves(earliest_first):
    charts, truth = synthetic_review(random.Random(3), earliest_first)
    reads = []
    for chart in charts:
        passages = list(chart)
        while unread := Rule("first").standing(passages).unread:
            reads.append(unread[0].place)
            passages[passages.index(unread[0])] = unread[0]._replace(answer=truth[unread[0].place])
    done = set(sorted(reads)[: len(reads) // 3])
    so_far = [
        [p._replace(answer=truth[p.place]) if p.place in done else p for p in c] for c in charts
    ]
    assert reads_left(Rule("first"), so_far) == pytest.approx(len(reads) - len(done), rel=0.15)
