"""The demo study, built through the product's own functions, with part of its review simulated."""

import random
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from unittest import mock

from django.db import transaction
from django.utils import timezone
from django.utils.crypto import salted_hmac

from abstraction.blinding import blind_note
from abstraction.hours import report_time
from abstraction.leases import next_turn, release_lease
from abstraction.models import Activity, Protocol
from abstraction.protocols import draft_protocol, fingerprint, start_opening
from abstraction.verdicts import record_verdict
from chartsift.demo.charts import DOUBTFUL, FALLS, write_charts
from chartsift.study_file import apply_study_file
from chartsift.workflows import HANDLERS
from screening.runs import start_screening
from studies.importing.uploads import start_import
from studies.jobs import run_jobs
from studies.models import Role, Study, User
from studies.team import add_member

PATIENTS = 400
DAYS = 6
READS_A_DAY = 50


def sign_ins() -> dict[str, str]:
    """The passwords follow from this demo's own secret key, so no two demos share one."""
    return {role: salted_hmac("demo", role).hexdigest()[:12] for role in reversed(Role.values)}


@contextmanager
def _clock(start: datetime) -> Iterator[mock.Mock]:
    """The simulated review takes place on past days, so that the dashboard has a history."""
    with mock.patch("django.utils.timezone.datetime") as clock:
        clock.now.return_value = start
        yield clock.now


def build_demo(folder: Path) -> None:
    write_charts(folder, PATIENTS)
    first_day = timezone.now() - timedelta(DAYS)
    with _clock(first_day) as now:
        study, _ = apply_study_file(path=Path(__file__).with_name("study.toml"), by=None)
        Study.objects.update(simulated=True)
        for content in ("roster", "notes"):
            path = folder / f"{content}.csv"
            start_import(study=study, content=content, path=path, by=None)
        outcome = study.outcomes.get()
        start_screening(outcome=outcome, by=None)
        run_jobs(study.pk, HANDLERS)
        draft = draft_protocol(outcome)
        start_opening(draft=draft, seen=fingerprint(draft), by=None)
        run_jobs(study.pk, HANDLERS)
        protocol, rng = outcome.protocols.get(), random.Random(1)
        for day in range(DAYS):
            now.return_value = first_day + timedelta(day, minutes=30)
            for name in ("simulated-1", "simulated-2"):
                reader = add_member(study=study, name=name, role=Role.ABSTRACTOR, by=None)
                _simulate_sitting(protocol, reader, now, rng)
    for role, password in sign_ins().items():
        user = add_member(study=study, name=role, role=role, by=None)
        user.is_superuser = role == Role.ADMIN
        user.set_password(password)
        user.save()


@transaction.atomic
def _simulate_sitting(protocol: Protocol, reader: User, now: mock.Mock, rng: random.Random) -> None:
    outcome, sitting, total = protocol.outcome, uuid.uuid4(), 0.0

    def log_time() -> None:
        report_time(
            outcome=outcome, activity=Activity.REVIEW, sitting_id=sitting, seconds=total, by=reader
        )

    log_time()
    turn = next_turn(protocol=protocol, by=reader)
    for _ in range(round(READS_A_DAY * rng.uniform(0.6, 1.2))):
        if turn.assignment is None:
            break
        text = " ".join(blind_note(protocol, turn.assignment.item_id).passage()["text"].split())
        doubtful, fell = (any(each in text for each in kind) for kind in (DOUBTFUL, FALLS))
        seconds = rng.uniform(8, 24)
        total += seconds
        now.return_value += timedelta(seconds=seconds)
        log_time()
        _, turn = record_verdict(
            assignment=turn.assignment,
            protocol=protocol,
            answer="unsure" if doubtful else "yes" if fell else "no",
            comment="Simulated: a bruise, but nobody saw a fall." if doubtful else "",
            seconds=seconds,
        )
    now.return_value += timedelta(minutes=1)
    release_lease(outcome=outcome, holder=reader, by=reader)
