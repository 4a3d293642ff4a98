"""The manual's commands run, its study files apply, and its links lead somewhere.

test_api.py runs the Python example, and test_whole_job.py follows the tutorial.
"""

import argparse
import os
import re
import runpy
import shlex
import subprocess
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from urllib.parse import urlsplit

import click
import pytest

from chartsift.cli import COMMANDS
from chartsift.study_file import apply_study_file
from tests.cast import as_csv, day
from tests.installation import HEADER, STUDY
from tests.manual import PAGES, ROOT, blocks, tables, tokens

# These never end, or need a model from elsewhere.
CANNOT_RUN = re.compile(r"chartsift (demo|serve|worker)\b|--scorer transformer|--cascade")
# Other pages use the study that the first makes. Patients drawn to validate cannot be trained on.
IN_ORDER = list(dict.fromkeys(["docs/commands.md", "docs/validation.md", *PAGES]))


def lines(page):
    return list(filter(None, "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()))


def can_run(line):
    return re.search(r"(?:^| )chartsift |^python examples/", line) and not CANNOT_RUN.search(line)


def command_named(name):
    return getattr(import_module(f"chartsift.cli.{COMMANDS[name][0]}"), f"{name}_command")


def test_the_commands_that_can_run_do(installation):
    folder, patients = installation.folder, range(240)
    texts = ["We talked of hospice.", "The knee is better."]
    files = {
        "roster": [["patient_id", "index_date", "dementia"]]
        + [[f"p{n}", day(0), int(n < 100)] for n in patients],
        "notes": [[*HEADER, "note_id", "author_role"]]
        + [[f"p{n}", day(1), f"{texts[n % 2]} {n}", n, "MD"] for n in patients],
        "labels": [["note_id", "label"], *([n, 1 - n % 2] for n in patients)],
    }
    for name, rows in files.items():
        installation.write(f"{name}.csv", as_csv(rows))
    installation.write("study.toml", blocks("docs/commands.md", "toml")[0])
    (folder / "examples").symlink_to(ROOT / "examples")
    env = installation.env | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    env["OPENBLAS_NUM_THREADS"] = "1"  # on a busy machine, more threads only wait for each other

    for page in IN_ORDER:
        for line in filter(can_run, lines(page)):
            command = ["bash", "-ec", line.replace("=/", "=./")]  # to stay in the test's folder
            done = subprocess.run(
                command, cwd=folder, env=env, input="", capture_output=True, text=True, timeout=300
            )
            assert done.returncode == 0, f"{page}: {line}\n{done.stderr}"
        if page == IN_ORDER[0]:  # in place of people reading charts
            installation.run("import", "labels", "trial", "labels.csv")
    for name in ("outcomes.csv", "report.html", "matches.csv", "chartsift.backup"):
        assert (folder / name).stat().st_size


class Parsed(Exception):
    """Stops a script before it does its work."""


def check_script(words, monkeypatch):
    script, parse = ROOT / words[0], argparse.ArgumentParser.parse_args

    def parse_and_stop(parser):
        raise Parsed(parse(parser, words[1:]))

    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
    monkeypatch.syspath_prepend(script.parent)
    with pytest.raises(Parsed):
        runpy.run_path(script, run_name="__main__")


def check_make(words):
    makefile = (ROOT / "Makefile").read_text(encoding="utf-8")
    for word in words:
        name, is_variable, _ = word.partition("=")
        assert (f"$({name})" if is_variable else f"\n{name}:") in makefile


@cache
def help_of(*module):
    return subprocess.check_output([sys.executable, "-m", *module, "--help"], text=True)


def check_options(words, manual):
    for word in words:
        assert not word.startswith("-") or re.search(rf"\s{word}\b", manual)
        assert not word.endswith(".txt") or (ROOT / word).exists()


@pytest.mark.parametrize(
    "line", sorted({line for page in PAGES for line in lines(page) if not can_run(line)})
)
def test_a_command_that_cannot_run_here_names_what_exists(line, monkeypatch):
    program, *words = shlex.split(re.sub(r"^(\w+=\S+ )+", "", line), comments=True)
    compose = (ROOT / "docker-compose.yml").read_text(encoding="utf-8")
    match Path(program).name, *words:
        case "chartsift", name, *rest:
            command_named(name).make_context(name, rest)
        case "make", *rest:
            check_make(rest)
        case ("pip", verb, *rest) | ("python3", "-m", "pip", verb, *rest):
            check_options(rest, help_of("pip", verb))
        case "python3", "-m", "venv", *rest:
            check_options(rest, help_of("venv"))
        case "docker", "compose", "up" | "logs", *rest:
            assert all(word.startswith("-") or f"\n  {word}:" in compose for word in rest)
        case "echo", setting, ">", ".env":
            assert "${" + setting.partition("=")[0] in compose
        case _, script, *_ if script.startswith("benchmarks/"):
            check_script(words, monkeypatch)
        case _:
            pytest.fail("Nothing checks this kind of command.")


def test_the_table_of_commands_lists_every_command_and_option_and_no_other():
    real = {}
    for name in COMMANDS:
        command = command_named(name)
        parts = command.commands if isinstance(command, click.Group) else {"": command}
        real |= {f"{name} {part}".strip(): each.params for part, each in parts.items()}
    listed = []
    for usage, more in tables("docs/commands.md")[0][1:]:
        names = [re.match(r"[a-z-]+(?: [a-z][a-z-]*(?= ))?", u)[0] for u in usage.split("`")[1::2]]
        params, row = [each for name in names for each in real[name]], usage + more
        options = [each for each in params if isinstance(each, click.Option) and not each.hidden]
        flags = {flag for each in options for flag in (*each.opts, *each.secondary_opts)}
        assert set(re.findall(r"--[\w-]+", row)) == flags, names
        choices = [set(each.type.choices) for each in params if isinstance(each.type, click.Choice)]
        for shown in re.findall(r"\w+(?:\|\w+)+", row):
            assert set(shown.split("|")) in choices, names
        listed += names
    assert sorted(listed) == sorted(real)


@pytest.mark.parametrize(
    "text",
    [pytest.param(text, id=page) for page in PAGES for text in blocks(page, "toml")],
)
def test_a_study_file_or_a_part_of_one_applies(text, db, tmp_path):
    path = tmp_path / "study.toml"
    path.write_text(text if text.startswith("slug") else STUDY + text, encoding="utf-8")
    study, _ = apply_study_file(path=path, by=None)
    assert study.outcomes.exists()


def anchors(page):
    found = tokens(page)
    titles = [found[n + 1].content for n, each in enumerate(found) if each.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    """Those within the repository, each as a path and an anchor."""
    for token in (child for each in tokens(page) for child in each.children or ()):
        address = urlsplit(token.attrs.get("href") or token.attrs.get("src") or "none:")
        if not address.scheme:
            source = ROOT / page
            yield (source.parent / (address.path or source.name)).resolve(), address.fragment


def test_links_and_images_resolve_and_no_page_or_image_is_left_out():
    linked = set()
    for page in PAGES:
        for path, anchor in links(page):
            assert path.exists() and (not anchor or anchor in anchors(path)), (page, path, anchor)
            linked.add(path)
    assert {path for path in ROOT.resolve().glob("docs/**/*") if path.is_file()} <= linked
