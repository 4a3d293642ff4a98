import re

import pytest

from chartsift.study_file import apply_study_file
from studies.models import Outcome, Study
from studies.refusal import Refusal
from tests.installation import STUDY


@pytest.fixture
def apply(db, tmp_path):
    def applied(text, encoding="utf-8"):
        (tmp_path / "study.toml").write_bytes(text.encode(encoding))
        return apply_study_file(path=tmp_path / "study.toml", by=None)

    return applied


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_study_file_is_read_as_any_editor_saves_it(apply, encoding):
    apply(STUDY.replace('"Goals"', '"Patient’s goals"').replace("\n", "\r\n"), encoding)
    assert Outcome.objects.get().name == "Patient’s goals"


def test_the_dots_of_prose_and_of_codes_are_not_those_of_a_key(apply):
    codebook = "Read it. Judge it... " * 100 + ", ".join(f"J45.{n}" for n in range(100))
    apply(re.sub("(?m)^codebook = .*", f'codebook = "{codebook}"', STUDY))
    assert Outcome.objects.get().codebook == codebook


def test_applying_again_follows_the_file_and_keeps_the_seed(apply):
    apply(STUDY + "double_review = 0\ndrop = []\n")
    seed = Outcome.objects.get().seed
    apply(STUDY.replace("window = [0, 30]", 'stop = "any"'))
    outcome = Outcome.objects.get()
    assert (outcome.stop, outcome.has_window, outcome.seed) == ("any", False, seed)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("window =", "windows =", "unknown key 'windows'. Did you mean 'window'"),
        ("window = [0, 30]", "blind = false", "above the first"),
        ("[0, 30]", "[30, 0]", "'window'.*before its first"),
        ("[0, 30]", "30", "'window' must be two days"),
        ("[0, 30]", "[0, 99999999999]", "'window'"),
        ('["hospice"]', '"hospice"', "'terms' must be a list"),
        ('["hospice"]', '["a OR (b"]', "'terms'.*not closed, at the mark: a OR ▶"),
        ("window = [0, 30]", 'drop = ["old"]', "Choose from: negated"),
        ("window = [0, 30]", 'concepts = { a = ["@b"], b = ["@a"] }', "defined by itself"),
        ("window = [0, 30]", 'stop = "final"', "Choose from: first, any, last, all"),
        ("window = [0, 30]", "threshold = 2", "'threshold'"),
        (
            "window = [0, 30]",
            "double_review = 10",
            "'double_review': Ensure this value is less than or equal to 1",
        ),
        ('"trial"', '"my trial"', "'slug'"),
        ('key = "goc"', "", "'key' is missing"),
        ("[0, 30]", '[0, 30]\n[[outcomes]]\nkey = "goc"', "has this key"),
        ("[0, 30]", "[0, 30", "not valid TOML"),
        pytest.param("30]", "9" * 5000 + "]", "not valid TOML", id="5000 digits"),
        ("window =", "a." * 21 + "a =", r"line \d+: a key has over 20 dots, the limit"),
        ("[[outcomes]]", "[" + """'a' . "\\"".""" * 11 + "a]", "a key has over 20 dots"),
        ("data_through = 2022-01-01", "hourly_rate = 0x" + "f" * 20, "number is too large"),
        ("window = [0, 30]", 'eligible = { role = ["\\u0000"] }', "holds a NUL"),
        ("window = [0, 30]", 'fields = ["BP: number; from 9; to 1"]', "'from' is above 'to'"),
        ("window = [0, 30]", 'fields = ["BP: number; hit from 9; hit below 9"]', "nothing is a"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_saved(apply, old, new, message):
    with pytest.raises(Refusal, match=message):
        apply(STUDY.replace(old, new))
    assert not Study.objects.exists()
