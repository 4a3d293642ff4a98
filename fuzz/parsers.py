"""Coverage-guided fuzzing of the parsers: python -m fuzz.parsers [--seconds N] [TARGET]..."""

import multiprocessing
import os
import shutil
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from random import Random

import atheris
import click
from django.db import connection, transaction

from chartsift.startup import start
from fuzz.mutation import LONGEST, mutated

RESULTS = Path("build/fuzz")
_WATCHED = ["studies", "screening", "abstraction.masking", "abstraction.drafts", "chartsift"]
_SLOW_SECONDS = 3


def _mutate(data: bytes, longest: int, seed: int) -> bytes:
    changed: bytes = atheris.Mutate(data, longest) if seed % 3 else mutated(data, Random(seed))
    return changed[:longest]


def _noting_faults(check: Callable[[bytes], bool], faults: Path) -> Callable[[bytes], None]:
    """Keeps the shortest input for each kind of fault, and carries on."""

    def run(data: bytes) -> None:
        began = time.process_time()
        try:
            check(data)
            if time.process_time() - began > _SLOW_SECONDS:
                raise TimeoutError
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            kept = faults / f"{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}"
            if not kept.exists() or len(data) < kept.stat().st_size:
                kept.write_bytes(data)
                kept.with_suffix(".txt").write_text(traceback.format_exc(), errors="replace")

    return run


def _fuzz(name: str, check: Callable[[bytes], bool], samples: list[bytes], seconds: int) -> None:
    corpus, faults = RESULTS / name / "corpus", RESULTS / name / "faults"
    shutil.rmtree(faults, ignore_errors=True)
    for folder in (corpus, faults):
        folder.mkdir(parents=True, exist_ok=True)
    for number, sample in enumerate(samples):
        (corpus / f"sample-{number}").write_bytes(sample)
    os.dup2(os.open(RESULTS / name / "log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
    options = [f"-max_total_time={seconds}", f"-max_len={LONGEST}", f"-artifact_prefix={faults}/"]
    atheris.Setup(
        [name, str(corpus), "-timeout=30", *options],
        _noting_faults(check, faults),
        custom_mutator=_mutate,
    )
    # It ends the process, so nothing is committed for the next target to find.
    with transaction.atomic():
        atheris.Fuzz()


@click.command()
@click.option("--seconds", default=30, help="For each target.")
@click.argument("names", nargs=-1)
def main(seconds: int, names: tuple[str, ...]) -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(CHARTSIFT_HOME=home, DATABASE_URL="", REDIS_URL="")
        with atheris.instrument_imports(include=_WATCHED):
            start()
            from fuzz.targets import TARGETS
        if not set(names) <= TARGETS.keys():
            raise click.UsageError(f"The targets are: {', '.join(TARGETS)}.")
        failed = False
        for name in names or TARGETS:
            arguments = name, TARGETS[name].check, TARGETS[name].samples(), seconds
            connection.close()
            process = multiprocessing.get_context("fork").Process(target=_fuzz, args=arguments)
            process.start()
            process.join()
            last = (RESULTS / name / "log").read_text(errors="replace").splitlines()[-1]
            faults = [path for path in (RESULTS / name / "faults").iterdir() if not path.suffix]
            click.echo("\n  ".join([f"{name}: {last}", *map(str, faults)]))
            failed |= bool(faults or process.exitcode)
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
