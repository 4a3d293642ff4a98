"""What keeps pages quick as a study grows."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from chartsift.erasing import start_erasing
from chartsift.workflows import HANDLERS
from studies import counting
from studies.jobs import run_jobs
from studies.models import Job
from tests.cast import Trial

PAGES = [
    *("", "data/", "team/", "exports/", "settings/", "log/", "closing/", "measures/"),
    *(
        f"outcomes/goc/{name}/"
        for name in (
            *("terms", "train", "samples", "validation", "validation/mistakes", "planner", "open"),
            *(
                "review",
                "practice",
                "dashboard",
                "unsure",
                "agreement",
                "audit",
                "result",
                "cohort",
            ),
        )
    ),
]
COUNTS, PLANNER = (f"/studies/trial/outcomes/goc/{name}/" for name in ("open", "planner"))


@pytest.fixture
def every_study_is_large(monkeypatch):
    monkeypatch.setattr(counting, "MOST_NOTES_FOR_A_PAGE", 0)


def under_way(slug, patients, readers):
    """With a validation sample that is read, and a review that is half done."""
    texts = ["hospice yes", "hospice no", "hospice maybe", "a plain yes"]
    trial = Trial(slug).start(*[(f"p{n}", 1, texts[n % 4]) for n in range(patients)])
    trial.draw("validation", patients // 20)
    team = [trial.member(f"{slug}{n}") for n in range(readers)]
    team[0].read_charts()
    for reader in team:
        held = reader.take()
        for _ in range(12):
            held = reader.answer(held, held["text"].split()[1].replace("maybe", "unsure"))
            held = held["assignment"]
    trial.resolve("yes")
    return trial


def once_counted(trial, browser, url):
    browser.get(url)
    run_jobs(trial.study.pk, HANDLERS)
    return browser.get(url)


def test_no_page_makes_more_queries_in_a_larger_study(db, every_study_is_large):
    made = []
    for trial in (under_way("small", 200, 3), under_way("large", 1200, 6)):
        browser, queries = trial.member("admin", "admin").browser, {}
        for page in PAGES:
            once_counted(trial, browser, url := f"/studies/{trial.study.slug}/{page}")
            with CaptureQueriesContext(connection) as captured:
                assert browser.get(url).status_code == 200
            queries[page] = len(captured)
        made.append(queries)
    assert made[0] == made[1]


def test_a_job_gives_the_counts_and_the_plan_that_the_page_would(db, monkeypatch):
    trial = under_way("trial", 200, 3)
    trial.change(window_end=20)
    browser = trial.member("admin", "admin").browser
    names = ("counts", "changes", "rows_changed")
    counts, plan = browser.get(COUNTS).context, browser.get(PLANNER).context["planner"]
    monkeypatch.setattr(counting, "MOST_NOTES_FOR_A_PAGE", 0)
    assert "Counting: waiting to start" in browser.get(COUNTS).text
    later = once_counted(trial, browser, COUNTS).context
    assert counts["rows_changed"] == 200
    assert [later[name] for name in names] == [counts[name] for name in names]
    assert once_counted(trial, browser, PLANNER).context["planner"].screened == plan.screened


@pytest.mark.django_db(transaction=True)
def test_counts_never_outlive_what_they_counted(every_study_is_large):
    trial = Trial().start(("p", 1, "hospice"), ("q", 20, "hospice"))
    browser = trial.member("admin", "admin").browser

    def flagged():
        return once_counted(trial, browser, COUNTS).context["counts"]["flagged"]

    browser.get(COUNTS)
    trial.change(window_end=10)  # while the count waits
    run_jobs(trial.study.pk, HANDLERS)
    trial.change(window_end=30)
    assert flagged() == 2
    trial.change(window_end=10)
    assert flagged() == 1
    trial.notes(("q", 2, "hospice again"))
    assert flagged() == 2
    trial.finish(start_erasing(study=trial.study, patient_id="q", by=None))
    assert not Job.objects.filter(kind=Job.Kind.COUNT).exists()
    assert flagged() == 1
