import os
from datetime import timedelta
from pathlib import Path
from unittest import mock

import pytest
from django.db import connection
from django.utils import timezone
from hypothesis import HealthCheck, settings

from screening.learning import transformer
from tests.cast import Trial
from tests.installation import Installation

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def trial(db):
    return Trial()


@pytest.fixture
def wait():
    """Stops the server's clock. Call it to move the clock on."""
    start = timezone.now().replace(hour=12)
    with mock.patch("django.utils.timezone.datetime") as clock:
        clock.now.return_value = start

        def move_on(**span):
            clock.now.return_value += timedelta(**span)

        yield move_on


@pytest.fixture
def samples():
    """The folder of public sample files that docs/architecture.md lists."""
    if "CHARTSIFT_SAMPLES" not in os.environ:
        pytest.skip("CHARTSIFT_SAMPLES does not name the folder of public samples")
    return Path(os.environ["CHARTSIFT_SAMPLES"])


def pytest_runtest_setup(item):
    if item.get_closest_marker("postgres") and connection.vendor != "postgresql":
        pytest.skip("DATABASE_URL does not name a PostgreSQL server")
    if item.get_closest_marker("model") and not transformer.is_installed():
        pytest.skip("the transformer extra is not installed: make transformer")


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("CHARTSIFT_TESTS_MAY_NOT_SKIP"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture
def installation(tmp_path):
    made = Installation(tmp_path)
    yield made
    made.kill()
