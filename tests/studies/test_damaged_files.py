"""Damage that must cost neither a note's words nor much time."""

import base64
import time
import zipfile
from decimal import Decimal

import pytest

from fuzz import samples
from fuzz.bundles import bundled, zipped
from studies.importing import limits
from studies.importing.markup import Unreadable, plain_text
from studies.refusal import Refusal
from tests.studies.test_formats import parquet, read


@pytest.mark.parametrize(
    "document",
    [
        "<html><p>Size <? cyst. Chose hospice</p>",
        "<html><p>Pain <! Chose hospice</p>",
        "<html><p><![CDATA[Chose hospice]]></p>",
        "<html><!-- <p>Chose hospice</p>",
    ],
)
def test_what_only_looks_like_markup_keeps_its_words(document):
    assert "Chose hospice" in plain_text(document)


def test_real_declarations_comments_and_binary_pictures_are_left_out():
    html = '<?xml version="1.0"?><!DOCTYPE html><!-- a <b> --><![if !lists]>Well<![endif]>'
    assert plain_text(html) == plain_text(r"{\rtf1 {\pict\bin3 a}b}Well}") == "Well"


def test_each_font_keeps_its_own_alphabet():
    fonts = r"{\fonttbl{\f0 Arial;}{\f1\fcharset204 Times;}}"
    assert plain_text(rf"{{\rtf1{fonts}\f0 \'e9\f1 \'e9}}") == "éй"


@pytest.mark.parametrize(
    "document", ["<html><title>Note<body>Hospice", r"{\rtf1 Seen.{\pict\bin99 ab} Hospice}"]
)
def test_a_part_that_hides_the_rest_of_a_note_makes_it_unreadable(document):
    with pytest.raises(Unreadable, match="damaged"):
        plain_text(document)


@pytest.mark.parametrize(
    "document",
    [
        "<html>Well" + "<!--" * 40_000,
        r"{\rtf1{\fonttbl" + r"\f1\fcharset0 " * 200 + "}Well}",
        r"{\rtf1 Well" + r'{\field{\*\fldinst{HYPERLINK "a" }}}' * 1000 + "}",
    ],
    ids=["comments", "fonts", "links"],
)
def test_repeated_markup_is_read_quickly(document):
    began = time.process_time()
    assert plain_text(document).startswith("Well")
    assert time.process_time() - began < 1


def test_an_attachments_odd_content_type_gives_whole_characters_quickly(tmp_path):
    resource = samples.fhir()[0].replace(b"utf-8", b'utf-7;\\"' + b";" * 100_000)
    resource = resource.replace(base64.b64encode(samples.SECRET), base64.b64encode(b"a+2AA-"))
    began = time.process_time()
    assert read(tmp_path, "notes.ndjson", resource, "text") == [("a\ufffd",)]
    assert time.process_time() - began < 1


def damaged_archives():
    notes = bundled({"notes.csv": samples.NOTES})
    for way in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        whole = zipped(notes, way)
        yield whole[:50] + b"\xff" * 8 + whole[58:]
    whole = zipped(notes)
    yield whole[:60] + whole[90:]
    at = whole.index(b"PK\x01\x02") + 9  # the flag that says that the name is UTF-8
    yield whole[:at] + b"\x08" + whole[at + 1 :].replace(b"notes", b"\x80otes")


@pytest.mark.parametrize("content", list(damaged_archives()), ids=["bzip2", "lzma", "gap", "name"])
def test_a_damaged_archive_is_refused(tmp_path, content):
    with pytest.raises(Refusal, match="cut short"):
        read(tmp_path, "notes.zip", content)


def test_a_far_off_row_number_is_refused_and_not_counted_up_to(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_EMPTY_ROWS", 100)
    content = zipped(samples.workbook().replace(b'<row r="2"', b'<row r="9999999999"'))
    with pytest.raises(Refusal, match="row's number"):
        read(tmp_path, "notes.xlsx", content)


def test_a_decimal_id_of_38_digits_keeps_them_all(tmp_path):
    columns = {"patient_id": [Decimal("7" * 38)], "note_date": ["2021-01-02"], "text": ["a"]}
    assert read(tmp_path, "notes.parquet", parquet(columns), "patient_id") == [("7" * 38,)]


def test_an_epic_visit_of_two_patients_is_refused_and_a_repeated_one_is_not(tmp_path):
    assert read(tmp_path, "epic.zip", zipped(samples.EPIC + b"7\tp1\n"))[0][0] == "p1"
    with pytest.raises(Refusal, match=r"row 3 has the PAT_ENC_CSN_ID .* another patient"):
        read(tmp_path, "epic.zip", zipped(samples.EPIC + b"7\tp2\n"))


def test_an_epic_note_with_no_visit_gets_no_patient_from_another_blank(tmp_path):
    tables = samples.EPIC.replace(b"1\t7\t", b"1\t\t") + b"\tp2\n"
    with pytest.raises(Refusal, match="the id is blank"):
        read(tmp_path, "epic.zip", zipped(tables))


def test_a_row_of_bare_tabs_above_the_header_is_passed_over(tmp_path):
    content = "\t\t\r\npatient_id\tnote_date\ttext\r\np\t2021-01-02\tWell\r\n"
    assert read(tmp_path, "notes.txt", content, "patient_id", "text") == [("p", "Well")]


@pytest.mark.parametrize("codec", [b"punycode", b"Puny-Code", b"idna", b"unicode_escape", b"zlib"])
def test_an_attachment_in_a_codec_that_is_no_character_set_is_unreadable(tmp_path, codec):
    resource = samples.fhir()[0].replace(b"utf-8", codec)
    assert read(tmp_path, "notes.ndjson", resource, "text", "unreadable") == [
        ("", "its charset is not a character set")
    ]
