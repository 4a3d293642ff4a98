"""A study on real processes, which are killed in the middle of each phase."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import pytest
import requests

from tests.cast import day
from tests.installation import (
    HEADER,
    OUTCOME,
    STUDY,
    Installation,
    download,
    ended,
    eventually,
    upload,
)
from tests.services import Postgres, Redis

PATIENTS, DAYS = range(60), range(20)
EVENT, LOOK_ALIKE, OTHER = "She chose hospice", "Her husband was in hospice", "The knee is better"


def words(patient, when):
    """A third of the patients have two events, a third a look-alike alone, and a third neither."""
    if patient % 3 == 0 and when in (5 + patient % 7, 15):
        return EVENT
    return LOOK_ALIKE if patient % 3 < 2 and when == 2 else OTHER


NOTES = [
    [f"p{p}", day(d), f"{words(p, d)}, visit {p}-{d}", f"{p}-{d}"] for d in DAYS for p in PATIENTS
]
LABELS = [[note_id, int(OTHER not in text)] for *_, text, note_id in NOTES[:600]]
TABLE = {
    f"p{p}": [
        ("event", day(5 + p % 7), "confirmed"),
        ("no_event", "", "all_rejected"),
        ("no_event", "", "none_flagged"),
    ][p % 3]
    for p in PATIENTS
}
READS = {(f"{p}-2", "no") for p in PATIENTS if p % 3 < 2}
READS |= {(f"{p}-{5 + p % 7}", "yes") for p in PATIENTS if p % 3 == 0}
# At the end of the queue, one reader may get a later event while the other holds the first.
SPARE_READS = {(f"{p}-15", "yes") for p in PATIENTS if p % 3 == 0}


class Deployment(Installation):
    def __init__(self, folder, postgres, redis):
        super().__init__(folder, DATABASE_URL=postgres.url, REDIS_URL=redis.url)
        self.postgres, self.redis = postgres, redis

    def start_all(self):
        self.postgres.start()
        self.redis.start()
        self.start("worker")
        self.serve()

    def crash_all(self):
        self.kill()
        self.redis.crash()
        self.postgres.crash()
        self.start_all()

    def restart_postgres(self):
        self.postgres.crash()
        self.postgres.start()

    def count(self, rows):
        return self.postgres.sql(f"SELECT count(*) FROM {rows}")[0][0]

    @contextmanager
    def stalled(self, table, beyond):
        """Holds up the transaction that takes the table beyond so many rows, until a crash.

        So the crash comes at the same place on a machine of any speed. Gives a function that waits
        for the work to get there.
        """
        self.postgres.sql(f"""
            CREATE OR REPLACE FUNCTION stall_{table}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                IF (SELECT count(*) FROM {table}) > {beyond} THEN
                    PERFORM pg_advisory_xact_lock_shared('{table}'::regclass::int, 0);
                END IF;
                RETURN NULL;
            END $$;
            DROP TRIGGER IF EXISTS stall ON {table};
            CREATE TRIGGER stall AFTER INSERT ON {table} EXECUTE FUNCTION stall_{table}()
        """)
        waiting = f"pg_locks WHERE classid = '{table}'::regclass AND NOT granted"
        with self.postgres.connect() as link:
            link.cursor().execute(f"SELECT pg_advisory_lock('{table}'::regclass::int, 0)")
            yield lambda: eventually(lambda: self.count(waiting), seconds=90)


@pytest.fixture
def site(tmp_path):
    with closing(Redis(tmp_path)) as redis, closing(Postgres()) as postgres:
        made = Deployment(tmp_path, postgres, redis)
        try:
            yield made
        finally:
            made.kill()


def insist(call, path, **body):
    """As the review page does."""

    def attempt():
        with suppress(requests.RequestException):
            reply = call(path, json=body)
            assert reply.ok or reply.status_code == 500, reply.text
            return reply.ok and reply.json()

    return eventually(attempt, seconds=90)


def read(call, acknowledged, until):
    while len(acknowledged) < until and (held := insist(call, OUTCOME + "next/")["assignment"]):
        verdict = "yes" if EVENT in held["text"] else "no"
        path = f"assignments/{held['id']}/verdict/"
        assert insist(call, path, verdict=verdict)["stored"]
        acknowledged.append((call, path, held["text"].split()[-1], verdict))


@pytest.mark.postgres
def test_a_study_that_crashes_in_every_phase_keeps_each_verdict_once_and_ends_right(site):
    site.start_all()
    site.set_up(TABLE, STUDY + "double_review = 0")
    admin, reader = site.member("admin", "admin"), site.member("reader", "abstractor")

    def resumed(job, times):
        assert ended(admin, job)["state"] == "done"
        row = f"SELECT interruptions FROM studies_job WHERE id = {job.json()['id']}"
        assert site.postgres.sql(row) == [(times,)]

    with site.stalled("studies_notetext", beyond=700) as reached:
        job = upload(admin, "notes", [[*HEADER, "note_id"], *NOTES])
        reached()
        assert 0 < site.count("studies_note") < len(NOTES)
        assert download(admin, "notes") == []
        site.crash_all()
    resumed(job, times=1)
    notes = Counter((row["note_id"], row["text"]) for row in download(admin, "notes"))
    assert notes == Counter((note_id, text) for *_, text, note_id in NOTES)

    resumed(upload(admin, "labels", [["note_id", "label"], *LABELS]), times=0)
    with site.stalled("screening_trainedmodel_patients", beyond=0) as reached:
        job = admin(OUTCOME + "train/")
        reached()
        assert site.count("screening_trainedmodel WHERE complete") == 0
        site.crash_all()
    resumed(job, times=1)
    assert site.count("screening_trainedmodel WHERE complete") == 1

    with site.stalled("screening_notescores", beyond=700) as reached:
        job = admin(OUTCOME + "screen/")
        reached()
        assert 0 < site.count("screening_notescores") < len(NOTES)
        assert admin(OUTCOME + "open/").status_code == 409
        site.crash_all()
    resumed(job, times=1)
    assert site.count("screening_notescores") == len(NOTES)

    # Here the server and the worker live on, and must find their way back.
    with site.stalled("abstraction_item", beyond=0) as reached:
        job = admin(OUTCOME + "open/")
        reached()
        assert {row["status"] for row in download(admin, "outcomes")} == {"incomplete"}
        site.restart_postgres()
        site.redis.crash()
        site.redis.start()
    resumed(job, times=1)

    acknowledged = []
    for crash, after, until in ((site.crash_all, 15, 30), (site.restart_postgres, 45, len(NOTES))):
        with ThreadPoolExecutor() as pool, site.stalled("abstraction_verdict", after) as reached:
            readers = [pool.submit(read, call, acknowledged, until) for call in (admin, reader)]
            reached()
            assert 0 < len(acknowledged) < len(READS)
            crash()
        for each in readers:
            each.result()
    # Anyone may have missed a reply, and sends the verdict again.
    for call, path, _, verdict in acknowledged:
        assert insist(call, path, verdict=verdict)["stored"]

    assert site.postgres.recoveries() == 6
    stored = [(row["note_id"], row["verdict"]) for row in download(admin, "verdicts")]
    assert sorted(stored) == sorted(each[2:] for each in acknowledged)
    assert len(stored) == len(set(stored)) and READS <= set(stored) <= READS | SPARE_READS
    rows = site.export("outcomes")
    assert len(rows) == len(TABLE)
    assert {r["patient_id"]: (r["status"], r["event_date"], r["basis"]) for r in rows} == TABLE
    assert "as it was written" in site.run("verify")
