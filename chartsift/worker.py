"""The Celery worker. Its messages hold a study's number at most.

A page or a command only writes a job to the database. Each idle worker looks there for jobs that
nobody is running, or else for a screening to join, and sends them to Celery. So a lost message or a
killed worker delays a job by a second at most. Without Redis, messages stay in the process.
"""

import itertools
import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from celery import Celery
from django.conf import settings
from django.db import close_old_connections
from kombu.exceptions import OperationalError

from chartsift.home import secret_key
from chartsift.workflows import HANDLERS
from screening.scoring import free_batches, lend_a_hand
from studies.importing.uploads import discard_abandoned_uploads
from studies.jobs import run_jobs, studies_awaiting_a_runner
from studies.refusal import Refusal
from studies.seals import seal_new_entries

logger = logging.getLogger(__name__)

LOOK_EVERY_SECONDS = 0.5

app = Celery("chartsift", broker=settings.REDIS_URL or "memory://localhost/", fixups=[])
app.conf.update(
    task_default_queue="chartsift",
    task_ignore_result=True,
    worker_prefetch_multiplier=1,
    worker_hijack_root_logger=False,
    worker_enable_remote_control=False,
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    broker_transport_options={} if settings.REDIS_URL else {"polling_interval": 0.1},
)


_busy = threading.Lock()


@contextmanager
def _working() -> Iterator[None]:
    with _busy:
        try:
            close_old_connections()
            yield
        except Exception:  # Celery would log the error's message, which may quote a note
            logger.exception("A job was interrupted")


@app.task
def run_study_jobs(study_id: int) -> None:
    with _working():
        run_jobs(study_id, HANDLERS)


@app.task
def join_a_screening() -> None:
    with _working():
        lend_a_hand()


def _dispatch() -> None:
    for round_number in itertools.count():
        try:
            close_old_connections()
            if not round_number % 1000:
                discard_abandoned_uploads()
            # A restore brings its own key, and a seal made with the old one would show as forged.
            if not round_number % 4 and secret_key(settings.HOME) == settings.SECRET_KEY:
                seal_new_entries()
            if not _busy.locked():
                for study_id in studies_awaiting_a_runner():
                    run_study_jobs.delay(study_id)
                if free_batches().exists():
                    join_a_screening.delay()
        except Exception:
            logger.exception("Cannot reach the database or Redis")
            time.sleep(5)
        time.sleep(LOOK_EVERY_SECONDS)


def check_broker() -> None:
    try:
        app.connection_for_write().ensure_connection(max_retries=0)
    except OperationalError:
        raise Refusal("Redis does not answer. Check REDIS_URL.") from None


def work() -> None:
    if hasattr(os, "nice"):
        os.nice(10)  # on a shared machine, readers go first
    threading.Thread(target=_dispatch, daemon=True).start()
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat", "--loglevel=WARNING"]
    app.worker_main(["--quiet", "worker", "--pool=solo", *quiet])
