import uuid

import pytest


@pytest.fixture
def ann(trial, wait):
    return trial.start(("p", 1, "hospice")).member("ann")


def open_page(person):
    sitting = str(uuid.uuid4())

    def report(seconds):
        return person.post(person.base + "time/", sitting=sitting, seconds=seconds)[
            "seconds_in_all"
        ]

    report(0)
    return report


def test_time_before_and_after_a_reload_adds_up(trial, ann, wait):
    report = open_page(ann)
    wait(seconds=10)
    report(10)
    report = open_page(ann)
    wait(seconds=5)
    assert report(5) == 15
    assert [row["seconds"] for row in trial.export("hours")] == ["15.0"]


def test_a_repeated_report_adds_nothing(ann, wait):
    report = open_page(ann)
    for _ in range(2):
        wait(seconds=10)
        assert report(10) == 10


def test_two_tabs_count_once(ann, wait):
    one, two = open_page(ann), open_page(ann)
    for n in range(1, 31):
        wait(seconds=10)
        one(10 * n)
        total = two(10 * n)
    assert 300 <= total <= 302


def test_reports_that_arrive_unevenly_lose_nothing(ann, wait):
    report = open_page(ann)
    for n, delay in enumerate([10.9, 9.2, 10.7, 9.3], 1):
        wait(seconds=delay)
        total = report(10 * n)
    assert total == pytest.approx(40)


def test_the_server_bounds_what_the_browser_claims(ann, wait):
    report = open_page(ann)
    wait(seconds=10)
    assert report(9999) == 12
    wait(hours=3)
    assert report(99999) == 12 + 7 * 60


def test_activity_keeps_a_lease_and_an_idle_page_does_not(trial, ann, wait):
    report, bob = open_page(ann), trial.member("bob")
    ann.take()
    wait(minutes=10)
    report(60)
    wait(minutes=10)
    report(60)
    assert bob.next()["state"] == "waiting"
    wait(minutes=6)
    assert bob.next()["state"] == "assigned"


def test_a_passages_seconds_cannot_exceed_its_lease(trial, ann, wait):
    assignment = ann.take()
    wait(seconds=4)
    ann.answer(assignment, "no", seconds=500)
    assert trial.export("verdicts")[0]["seconds"] == "4.0"
