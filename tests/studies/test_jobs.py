from collections import Counter
from pathlib import Path
from unittest.mock import Mock

import pytest
from django.core.files.base import ContentFile
from django.db import Error, connection

from chartsift.logs import RedactingFormatter
from chartsift.workflows import HANDLERS
from screening import scoring
from screening.models import NoteScores
from screening.runs import finished_run, start_screening
from screening.scorers import Scored
from studies import jobs
from studies.importing.uploads import keep_upload, start_import, upload_folder
from studies.models import Job, Note
from studies.refusal import Refusal
from tests.cast import Trial


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def report_every_batch(monkeypatch):
    monkeypatch.setattr(jobs, "REPORT_EVERY_SECONDS", -1)


def many_notes(trial):
    return trial.note_rows(*[("p", 1, f"hospice {n}") for n in range(1600)])


def test_a_cancelled_screening_stays_invisible_and_resumes_where_it_was(trial):
    trial.load("notes", many_notes(trial))
    job, left = start_screening(outcome=trial.outcome, by=None), []

    def cancel_part_way(running):
        if running.fraction:
            left.append(running.seconds_left)
            jobs.cancel_job(job=running, by=None)

    jobs.run_jobs(trial.study.pk, HANDLERS, cancel_part_way)
    job.refresh_from_db()
    first_part = set(NoteScores.objects.values_list("id"))
    assert (job.state, len(first_part), finished_run(trial.outcome)) == ("cancelled", 500, None)
    assert left[0] >= 1
    jobs.resume_job(job=job, by=None)
    assert "1,600 notes scored" in trial.finish(job)
    assert first_part < set(NoteScores.objects.values_list("id"))


def test_a_running_import_is_invisible_and_a_cancelled_one_leaves_nothing(trial):
    trial.roster("p")
    job, seen = trial.start_load("notes", many_notes(trial)), []

    def cancel_part_way(running):
        if Note.objects.exists():
            seen.append(trial.export("notes"))
            jobs.cancel_job(job=job, by=None)

    jobs.run_jobs(trial.study.pk, HANDLERS, cancel_part_way)
    assert (seen, Note.objects.count()) == ([[]], 0)


def test_a_job_whose_process_died_is_picked_up_again(trial):
    trial.load("notes", many_notes(trial))
    job = start_screening(outcome=trial.outcome, by=None)

    def die(running):
        if running.fraction:
            raise Killed

    with pytest.raises(Killed):
        jobs.run_jobs(trial.study.pk, HANDLERS, die)
    assert jobs.studies_awaiting_a_runner() == [trial.study.pk]
    assert "1,600 notes scored" in trial.finish(job)


def test_an_idle_worker_takes_batches_of_a_screening_and_nothing_counts_twice(trial, monkeypatch):
    # On one connection, PostgreSQL would not show that the job has its runner.
    monkeypatch.setattr(scoring, "studies_awaiting_a_runner", list)
    trial.load("notes", many_notes(trial))
    start_screening(outcome=trial.outcome, by=None)
    stored = []

    def join_in(running):
        if running.fraction and not stored:
            held = scoring._take(scoring.free_batches())  # by a worker that stalls
            scoring.lend_a_hand()
            stored.extend([held, NoteScores.objects.count()])

    jobs.run_jobs(trial.study.pk, HANDLERS, join_in)
    run = finished_run(trial.outcome)
    scoring._store(run, stored[0], Scored([], Counter(hospice=500)))
    assert (stored[1], run.scores.count()) == (1100, 1600)
    assert finished_run(trial.outcome).hits == {"hospice": 1600}


def test_an_unexpected_error_puts_no_text_in_the_message_or_the_log(trial, caplog):
    secret = "words of a note"

    def broken(job):
        raise ValueError(secret)

    job = jobs.start_job(study=trial.study, kind=Job.Kind.UPDATE, by=None)
    jobs.run_jobs(trial.study.pk, {Job.Kind.UPDATE: broken})
    job.refresh_from_db()
    said = job.message + RedactingFormatter().format(caplog.records[0])
    assert (job.state, "ValueError" in said, secret in said) == ("failed", True, False)


def test_an_upload_is_deleted_whatever_becomes_of_it(trial):
    for content in (b"nonsense", b"patient_id,note_date,text\np,2021-01-01,a\n"):
        path = upload_folder(trial.study, keep_upload(trial.study, [ContentFile(content, "a.csv")]))
        start_import(study=trial.study, content="notes", path=path, by=None)
    jobs.run_jobs(trial.study.pk, HANDLERS)
    assert list(trial.study.jobs.order_by("id").values_list("state", flat=True)) == [
        "failed",
        "done",
    ]
    assert not any(Path(job.options["path"]).exists() for job in trial.study.jobs.all())


def test_an_import_cut_off_just_after_publishing_still_reaches_the_queue(trial, monkeypatch):
    trial.start(("p", 1, "hospice"))
    job = trial.start_load("notes", trial.note_rows(("p", 2, "hospice again")))
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr("chartsift.workflows.start_job", Mock(side_effect=Killed))
        jobs.run_jobs(trial.study.pk, HANDLERS)
    Path(job.options["path"]).unlink()
    assert "1 new note" in trial.finish(job)
    assert len(trial.member("ann").read_all()) == 2


def test_a_job_that_keeps_ending_its_process_is_given_up(trial):
    job = jobs.start_job(study=trial.study, kind=Job.Kind.UPDATE, by=None)
    for _ in range(jobs.MOST_INTERRUPTIONS + 1):
        with pytest.raises(Killed):
            jobs.run_jobs(trial.study.pk, {Job.Kind.UPDATE: Mock(side_effect=Killed)})
    with pytest.raises(Refusal, match="kept ending"):
        trial.finish(job)


@pytest.mark.postgres
@pytest.mark.django_db(transaction=True)
def test_an_import_that_loses_its_connection_is_resumed():
    trial = Trial()
    job = trial.start_load("notes", many_notes(trial))

    def drop(running):
        if running.step == "Reading notes":
            connection.connection.close()

    with pytest.raises(Error):
        jobs.run_jobs(trial.study.pk, HANDLERS, drop)
    connection.close()
    assert "1,600 new notes" in trial.finish(job)
