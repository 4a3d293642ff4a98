"""The Celery worker. Its messages hold a study's number and nothing else.

A page or a command only writes a job to the database. Each worker looks there for jobs that
nobody is running and sends them to Celery, so a lost message or a killed worker delays a job by
a second at most. Without Redis, the messages never leave the worker's own process.
"""

import itertools
import logging
import threading
import time

from celery import Celery
from django.conf import settings
from django.db import close_old_connections
from kombu.exceptions import OperationalError

from chartsift.workflows import HANDLERS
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


@app.task
def run_study_jobs(study_id: int) -> None:
    try:
        close_old_connections()
        run_jobs(study_id, HANDLERS)
    except Exception:  # Celery would log the error's message, which may quote a note
        logger.exception("The jobs of study %s were interrupted", study_id)


def _dispatch() -> None:
    for round_number in itertools.count():
        try:
            close_old_connections()
            if not round_number % 1000:
                discard_abandoned_uploads()
            if not round_number % 4:
                seal_new_entries()
            for study_id in studies_awaiting_a_runner():
                run_study_jobs.delay(study_id)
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
    threading.Thread(target=_dispatch, daemon=True).start()
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat", "--loglevel=WARNING"]
    app.worker_main(["--quiet", "worker", "--pool=solo", *quiet])
