"""Threads on connections of their own. They run on whichever database the tests use."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from abstraction import charts
from abstraction.models import Verdict
from tests.cast import Person, Trial, day

pytestmark = pytest.mark.django_db(transaction=True)


def at_once(*tasks):
    ready = threading.Barrier(len(tasks))

    def run(task):
        try:
            ready.wait()
            return task()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(tasks)) as pool:
        return list(pool.map(run, tasks))


def test_of_many_who_ask_for_the_last_passage_one_gets_it():
    trial = Trial().start(("p", 1, "hospice"))
    replies = at_once(*[trial.member(f"reader{n}").next for n in range(6)])
    assert sorted(reply["state"] for reply in replies) == ["assigned"] + ["waiting"] * 5


def test_one_persons_tabs_share_an_assignment_and_store_one_verdict():
    trial = Trial().start(*[(f"p{n}", 1, "hospice") for n in range(5)])
    tabs = [Person(trial, trial.member("ann").user) for _ in range(4)]
    first, *others = at_once(*[tab.take for tab in tabs])
    assert others == [first] * 3
    replies = at_once(*[lambda tab=tab: tab.answer(first, "yes") for tab in tabs])
    assert replies == replies[:1] * 4
    assert Verdict.objects.count() == 1


@pytest.mark.postgres
def test_undoing_a_day_3_yes_while_another_rejects_day_1_leaves_the_patient_incomplete(monkeypatch):
    trial = Trial().start(("p", 1, "hospice one"), ("p", 3, "hospice three"))
    ann, bob = trial.member("ann"), trial.member("bob")
    one, three = ann.take(), bob.take()
    bob.answer(three, "yes")
    derive = charts.derive

    def slowly(*args):
        """Without the lock, both would now hold a view that lacks the other's change."""
        threading.Event().wait(0.15)
        return derive(*args)

    monkeypatch.setattr(charts, "derive", slowly)
    at_once(lambda: bob.undo(three), lambda: ann.answer(one, "no"))
    assert trial.result("p") == ("incomplete", "unread")


def test_a_busy_team_with_undos_late_notes_and_a_new_version_ends_with_the_right_table():
    rng = random.Random(0)
    notes = [
        (
            f"p{n % 12}",
            rng.randrange(31),
            f"{rng.choice(['hospice', 'comfort'])} {n} {rng.choice(['yes', '', '', ''])}",
        )
        for n in range(160)
    ]
    trial = Trial(order="shuffled").start(*notes[:120])
    team = [trial.member(f"reader{n}") for n in range(4)]

    def read(person):
        assignment, count = person.take(), 0
        while assignment:
            count += 1
            reply = person.answer(assignment, "yes" if "yes" in assignment["text"] else "no")
            if count % 4 == 0:
                undo = person.api.post(f"/api/v1/assignments/{assignment['id']}/undo/")
                assert undo.status_code in (200, 409)
                reply = person.next()
            assignment = reply["assignment"]

    def change():
        trial.notes(*notes[120:])
        trial.change(terms=["hospice", "comfort"])
        trial.open()

    at_once(change, *[lambda person=person: read(person) for person in team])
    team[0].read_all()
    for n in range(12):
        days = [d for patient, d, text in notes if patient == f"p{n}" and "yes" in text]
        expected = ("event", day(min(days))) if days else ("no_event", "all_rejected")
        assert trial.result(f"p{n}") == expected


def test_people_read_and_open_pages_during_a_large_import():
    trial = Trial(stop="all").start(*[("p", 1, f"hospice {n}") for n in range(40)])
    ann, browser = trial.member("ann"), trial.member("cy", "coordinator").browser
    rows = trial.note_rows(*[("p", 40, "word " * 1500)] * 3000)

    def watch():
        return {
            browser.get("/studies/trial/outcomes/goc/dashboard/").status_code for _ in range(10)
        }

    message, served, statuses = at_once(lambda: trial.load("notes", rows), ann.read_all, watch)
    assert ("3,000 new notes" in message, len(served), statuses) == (True, 40, {200})
