"""A small study, and people who work in it through the API as a browser would."""

import csv
import io
import json
import tempfile
from datetime import date, timedelta
from pathlib import Path

from django.conf import settings
from django.test import Client

from abstraction.adjudication import adjudicate, awaiting_decision
from abstraction.drafts import save_outcome
from abstraction.models import Protocol
from abstraction.protocols import draft_protocol, fingerprint, start_opening
from abstraction.sampling import draw_sample
from abstraction.whole_charts import awaits, chart_of, sign_off, take_chart
from analysis.exports.tables import Export, export_table
from analysis.phenotypes.cohorts import start_phenotyping
from chartsift.workflows import HANDLERS
from screening.runs import start_screening
from screening.text.passages import cut
from studies.editing import save_study
from studies.importing.uploads import start_import
from studies.jobs import run_jobs
from studies.models import Job, NoteText, Outcome, Study, User
from studies.refusal import Refusal
from studies.team import add_member
from studies.tokens import issue_token

INDEX = date(2021, 1, 1)


def day(number):
    return (INDEX + timedelta(number)).isoformat()


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def from_csv(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


class Trial:
    def __init__(self, slug="trial", study=None, **outcome):
        self.study = Study(
            slug=slug, name=slug, **{"data_through": date(2022, 1, 1)} | (study or {})
        )
        save_study(study=self.study, by=None)
        usual = {"terms": ["hospice"], "window_start": 0, "window_end": 30, "seed": 1}
        usual |= {"double_review": 0}
        save_outcome(
            outcome=Outcome(study=self.study, key="goc", name="Goals", **usual | outcome), by=None
        )
        self.notes_made = 0

    @property
    def outcome(self):
        return Outcome.objects.get(study=self.study, key="goc")

    @property
    def protocol(self):
        return Protocol.of(self.outcome)

    def finish(self, job):
        run_jobs(self.study.pk, HANDLERS)
        job.refresh_from_db()
        self.study.refresh_from_db()
        if job.state != Job.State.DONE:
            raise Refusal(job.message)
        return job.message

    def start_load(self, content, data, name="file.csv", **options):
        path = data
        if not isinstance(data, Path):
            path = Path(tempfile.mkdtemp(dir=settings.SCRATCH)) / name
            text = as_csv(data) if isinstance(data, list) else data
            path.write_bytes(text.encode() if isinstance(text, str) else text)
        return start_import(study=self.study, content=content, path=path, by=None, **options)

    def load(self, content, data, **options):
        return self.finish(self.start_load(content, data, **options))

    def roster(self, *patient_ids):
        rows = [[each, day(0), f"ARM_{'AB'[n % 2]}"] for n, each in enumerate(patient_ids)]
        return self.load("roster", [["patient_id", "index_date", "arm"], *rows])

    def note_rows(self, *notes):
        """Each note is (patient, study day, text). Their ids are N1, N2 and so on."""
        rows = [["patient_id", "note_id", "note_date", "text"]]
        for patient, number, text in notes:
            self.notes_made += 1
            rows.append([patient, f"N{self.notes_made}", day(number), text])
        return rows

    def notes(self, *notes):
        return self.load("notes", self.note_rows(*notes))

    def change(self, **choices):
        outcome = self.outcome
        for name, value in choices.items():
            setattr(outcome, name, value)
        save_outcome(outcome=outcome, by=None)

    def screen(self):
        return self.finish(start_screening(outcome=self.outcome, by=None))

    def open(self, reread=False):
        self.screen()
        draft = draft_protocol(self.outcome, reread=reread)
        return self.finish(start_opening(draft=draft, seen=fingerprint(draft), by=None))

    def start(self, *notes):
        self.roster(*dict.fromkeys(note[0] for note in notes))
        self.notes(*notes)
        self.open()
        return self

    def export(self, name, by=None, **options):
        out = io.BytesIO()
        export_table(study=self.study, export=Export(table=name, **options), out=out, by=by)
        return from_csv(out.getvalue())

    def row(self, patient_id):
        return next(row for row in self.export("outcomes") if row["patient_id"] == patient_id)

    def result(self, patient_id):
        row = self.row(patient_id)
        return row["status"], row["event_date"] or row["basis"]

    def member(self, name, role="abstractor"):
        return Person(self, add_member(study=self.study, name=name, role=role, by=None))

    def draw(self, purpose, size, **design):
        design.setdefault("seed", self.outcome.samples.count())
        return draw_sample(outcome=self.outcome, purpose=purpose, size=size, by=None, **design)

    def find_a_cohort(self):
        """So that the tables of a cohort have rows: patients with a yes are its cases."""
        self.change(phenotype={"mentions": {"said": "yes"}, "criteria": "case: said"})
        for method in ("criteria", "match"):
            self.finish(start_phenotyping(outcome=self.outcome, method=method, by=None))
        patient, user = self.study.patients.first(), User.objects.first()
        self.outcome.patient_verdicts.create(patient=patient, user=user, category="none")

    def resolve(self, answer, **fields):
        verdict = awaiting_decision(self.protocol)[0].verdict
        by = self.member("judge", "coordinator").user
        adjudicate(
            verdict=verdict,
            protocol=self.protocol,
            answer=answer,
            reason="Why",
            fields=fields,
            by=by,
        )


class Person:
    def __init__(self, trial, user):
        self.user, self.trial = user, trial
        self.base = f"/api/v1/studies/{trial.study.slug}/outcomes/goc/"
        self.api = Client(
            headers={"Authorization": f"Token {issue_token(user=user, name='test', by=None)}"}
        )

    @property
    def browser(self):
        client = Client()
        client.force_login(self.user)
        return client

    def post(self, url, expect=200, **body):
        response = self.api.post(url, json.dumps(body), content_type="application/json")
        assert response.status_code == expect, response.content
        return response.json()

    def next(self):
        return self.post(self.base + "next/")

    def take(self):
        return self.next()["assignment"]

    def answer(self, assignment, verdict, **more):
        return self.post(
            f"/api/v1/assignments/{assignment['id']}/verdict/", verdict=verdict, **more
        )

    def undo(self, assignment, **more):
        return self.post(f"/api/v1/assignments/{assignment['id']}/undo/", **more)

    def note(self, assignment):
        return self.api.get(f"/api/v1/assignments/{assignment['id']}/note/").json()

    def read_all(self, decide=lambda text: "yes" if "yes" in text else "no"):
        """Reads until nothing is offered, and returns the assignments."""
        served, assignment = [], self.take()
        while assignment:
            served.append(assignment)
            assignment = self.answer(assignment, decide(assignment["text"]))["assignment"]
        return served

    def read_charts(self, is_event=lambda text: "yes" in text, most=10**6, decides=False):
        """Reads whole charts until none is offered, and returns how many."""
        for done in range(most):
            lease = take_chart(outcome=self.trial.outcome, by=self.user, decides=decides)
            if isinstance(lease, str):
                return done
            for note in chart_of(lease).notes:
                if awaits(note, self.user, decides=decides):
                    text = NoteText.objects.get(pk=note.id).text
                    marked = [n for n, (a, b) in enumerate(cut(text)) if is_event(text[a:b])]
                    sign_off(lease=lease, note_id=note.id, marked=marked)
        return most
