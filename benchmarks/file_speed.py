#!/usr/bin/env python3
"""Time importing a notes CSV in every format, and exporting it, beside the csv module."""

import argparse
import base64
import csv
import gzip
import json
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

from drill import Product

COMMAND = [sys.executable, "-m", "chartsift"]
STUDY = 'slug = "s"\n[[outcomes]]\nkey = "k"\nterms = ["hospice"]'
EPIC_LINE = 2000
# In a small process of its own, as a child's peak memory starts from its parent's.
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def notes_in(path: Path) -> Iterator[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        yield from csv.DictReader(file)


def as_fhir(note: dict[str, str]) -> dict[str, object]:
    data = base64.b64encode(note["text"].encode()).decode()
    return {
        "resourceType": "DocumentReference",
        "id": note["note_id"],
        "subject": {"reference": f"Patient/{note['patient_id']}"},
        "date": note["note_date"],
        "content": [{"attachment": {"contentType": "text/plain", "data": data}}],
    }


def convert(source: Path, out: Path) -> None:
    import pyarrow.csv
    import pyarrow.parquet
    import xlsxwriter

    notes = notes_in(source)
    if out.name == "csv.gz":
        with source.open("rb") as plain, gzip.open(out, "wb", compresslevel=1) as packed:
            shutil.copyfileobj(plain, packed)
    elif out.name == "csv.zip":
        with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.write(source, "notes.csv")
    elif out.name == "text-files.zip":
        with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            index = ["note_id,patient_id,note_date"]
            for note in notes:
                archive.writestr(f"{note['note_id']}.txt", note["text"])
                index.append(f"{note['note_id']},{note['patient_id']},{note['note_date']}")
            archive.writestr("index.csv", "\n".join(index))
    elif out.suffix == ".jsonl":
        with out.open("w") as file:
            shaped = map(as_fhir, notes) if out.stem == "fhir" else notes
            file.writelines(json.dumps(each) + "\n" for each in shaped)
    elif out.suffix == ".tsv":
        with out.open("w", encoding="utf-8", newline="") as file:
            rows = csv.writer(file, delimiter="\t")
            rows.writerow(["PAT_ID", "NOTE_ID", "CONTACT_DATE", "LINE", "NOTE_TEXT"])
            for note in notes:
                about, text = (
                    [note[n] for n in ("patient_id", "note_id", "note_date")],
                    note["text"],
                )
                for at in range(0, len(text), EPIC_LINE):
                    rows.writerow([*about, 1 + at // EPIC_LINE, text[at : at + EPIC_LINE]])
    elif out.suffix == ".parquet":
        first = pyarrow.Table.from_pylist([next(notes)])
        with pyarrow.parquet.ParquetWriter(out, first.schema) as writer:
            writer.write_table(first)
            while group := list(islice(notes, 100_000)):
                writer.write_table(pyarrow.Table.from_pylist(group))
    else:
        with xlsxwriter.Workbook(out, {"constant_memory": True, "use_zip64": True}) as book:
            sheet = book.add_worksheet()
            for n, note in enumerate(notes, 1):
                if n == 1:
                    sheet.write_row(0, 0, list(note))
                sheet.write_row(n, 0, list(note.values()))


def timed(product: Product, *words: object) -> tuple[float, int]:
    """Seconds for the whole command, and its peak memory in MB."""
    command = [sys.executable, "-Sc", _MEASURE, *COMMAND, *map(str, words)]
    done = subprocess.run(command, env=product.env, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    seconds, kilobytes = done.stdout.split()
    return float(seconds), int(kilobytes) // 1024


def fresh(folder: Path) -> Product:
    shutil.rmtree(folder / "home", ignore_errors=True)
    (folder / "home").mkdir()
    product = Product(" ".join(COMMAND), folder / "home")
    (folder / "study.toml").write_text(STUDY)
    product.run("study", "apply", folder / "study.toml")
    return product


def upload(product: Product, source: Path) -> tuple[float, int]:
    """Through the API, with curl. The memory is the larger of the server's and its worker's."""
    token = product.run("user", "add", "a", "--study", "s", "--role", "admin", "--token").split()[
        -1
    ]
    product.start("serve")
    time.sleep(4)
    url, started = f"http://127.0.0.1:{product.port}/api/v1/studies/s/", time.perf_counter()
    form = ["-F", "content=notes", "-F", f"file=@{source}", "-H", f"Authorization: Token {token}"]
    job = json.loads(subprocess.check_output(["curl", "-sSf", *form, f"{url}imports/"]))
    ask = urllib.request.Request(
        f"{url}jobs/{job['id']}/", headers={"Authorization": f"Token {token}"}
    )
    while job["state"] in ("queued", "running"):
        time.sleep(0.2)
        job = json.load(urllib.request.urlopen(ask))
    assert job["state"] == "done", job["message"]
    server = product.running["serve"].pid
    children = " ".join(p.read_text() for p in Path(f"/proc/{server}/task").glob("*/children"))
    statuses = (Path(f"/proc/{pid}/status").read_text() for pid in [server, *children.split()])
    peak = max(int(status.partition("VmHWM:")[2].split()[0]) for status in statuses)
    return time.perf_counter() - started, peak // 1024


def show(name: str, seconds: float, megabytes: int, base: float, of: str) -> None:
    print(f"{name:<24}{seconds:7.1f} s {megabytes:5} MB {seconds / base:6.1f} x {of}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notes", type=Path, help="with the columns of make_trial.py's notes.csv")
    every = "csv.gz csv.zip text-files.zip notes.jsonl fhir.jsonl epic.tsv notes.parquet notes.xlsx"
    parser.add_argument("--formats", nargs="*", default=every.split(), choices=every.split())
    parser.add_argument("--exports", nargs="*", default=["csv", "parquet", "xlsx", "dta"])
    args = parser.parse_args()
    started = time.perf_counter()
    with args.notes.open(encoding="utf-8", newline="") as file:
        rows = sum(1 for _ in csv.reader(file))
    reading = time.perf_counter() - started
    print(
        f"{rows - 1:,} notes, {args.notes.stat().st_size / 1e6:,.0f} MB, csv module {reading:.1f} s"
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        product = fresh(folder)
        plain, memory = timed(product, "import", "notes", "s", args.notes)
        show("import csv", plain, memory, reading, "csv module")
        for extension in args.exports:
            out = folder / f"out.{extension}"
            show(
                f"export {extension}",
                *timed(product, "export", "s", "notes", "--out", out),
                reading,
                "csv module",
            )
            out.unlink()
        with closing(fresh(folder)) as product:
            show("upload csv", *upload(product, args.notes), plain, "import csv")
        for each in args.formats:
            convert(args.notes, folder / each)
            show(
                f"import {each}",
                *timed(fresh(folder), "import", "notes", "s", folder / each),
                plain,
                "import csv",
            )
            (folder / each).unlink()
