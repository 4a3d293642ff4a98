import pytest
from django.conf import settings
from django.core.files.base import ContentFile

from chartsift.logs import RedactingFormatter
from chartsift.workflows import HANDLERS
from screening.models import NoteScores
from screening.runs import finished_run, start_screening
from studies import jobs
from studies.importing.uploads import keep_upload, start_import
from studies.models import Job, Note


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
    assert (job.state, len(first_part), finished_run(trial.outcome)) == ("cancelled", 1000, None)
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
        path = keep_upload(ContentFile(content))
        start_import(study=trial.study, content="notes", path=path, name="a.csv", by=None)
    jobs.run_jobs(trial.study.pk, HANDLERS)
    assert list(trial.study.jobs.order_by("id").values_list("state", flat=True)) == [
        "failed",
        "done",
    ]
    assert list((settings.HOME / "uploads").iterdir()) == []
