"""FHIR R4 resources, as a bulk export writes them."""

import base64
import re
from collections import Counter
from collections.abc import Callable, Iterator
from email.message import Message
from typing import Any, NamedTuple

from studies.importing.markup import Unreadable, decoded, plain_text
from studies.importing.readers.json_lines import Objects
from studies.importing.tables import Row, Table
from studies.refusal import Refusal

Resource = dict[str, Any]
Rows = Iterator[list[str]]

# Best first. A resource may carry the same document in several formats.
_FORMATS = {
    "text/plain": 0,
    "text/markdown": 0,
    "text/html": 1,
    "application/xhtml+xml": 1,
    "text/rtf": 2,
    "application/rtf": 2,
}
_STATUSES = ("status", "docStatus", "verificationStatus.coding.code")
_LONGEST_TYPE = 500

_POINTS_ELSEWHERE = re.compile(r"attach|scanned|see (?:\w+ )?(?:scan|pdf|image)", re.IGNORECASE)


def _at(value: Any, *paths: str) -> str:
    """The first text found at these dotted paths. A list gives its first entry."""
    for path in paths:
        found = value
        for step in path.split("."):
            found = found[0] if isinstance(found, list) and found else found
            found = found.get(step) if isinstance(found, dict) else None
        if found and isinstance(found, str):
            return found
    return ""


def _concept(resource: Resource, *names: str) -> str:
    parts = ("text", "coding.display", "coding.code")
    return _at(resource, *(f"{name}.{part}" for name in names for part in parts))


def _patient(resource: Resource) -> str:
    reference = _at(resource, "subject.reference").partition("/_history/")[0]
    if "Patient/" in reference:
        return reference.rpartition("Patient/")[2]
    return reference.removeprefix("urn:uuid:") if reference.startswith("urn:uuid:") else ""


def _content_type(attachment: Resource) -> Message:
    header = Message()  # with no type given, it answers text/plain
    # Its parameters are parsed in quadratic time.
    header["Content-Type"] = _at(attachment, "contentType")[:_LONGEST_TYPE]
    return header


def _attachment_text(attachment: Resource) -> str:
    if not attachment.get("data"):
        raise Unreadable("only a link" if attachment.get("url") else "no content")
    header = _content_type(attachment)
    if header.get_content_type() not in _FORMATS:
        raise Unreadable("not text, HTML or RTF")
    try:
        data = base64.b64decode("".join(attachment["data"].split()), validate=True)
    except ValueError:
        raise Unreadable("damaged base64") from None
    text = decoded(data, header.get_content_charset())
    return plain_text(text, is_html=_FORMATS[header.get_content_type()] == 1)


def _document(attachments: list[Resource], remarks: Counter[str]) -> tuple[str, str]:
    """The text, and why some or all of it is missing.

    Attachments of different types are one document in several formats, so one whole format is
    enough. Those of the same type are taken to be its parts.
    """
    by_type: dict[str, tuple[list[str], list[str]]] = {}
    for attachment in attachments:
        texts, faults = by_type.setdefault(_content_type(attachment).get_content_type(), ([], []))
        try:
            texts.append(_attachment_text(attachment))
        except Unreadable as reason:
            faults.append(str(reason))

    def merit(kind: str) -> tuple[bool, bool, int]:
        texts, faults = by_type[kind]
        return not any(map(str.strip, texts)), bool(faults), _FORMATS.get(kind, 9)

    if not by_type:
        return "", "no content"
    texts, faults = by_type.pop(min(by_type, key=merit))
    others = [fault for _, more in by_type.values() for fault in more]
    text = "\n\n".join(dict.fromkeys(texts))
    if not text.strip() or (len(text) < 300 and _POINTS_ELSEWHERE.search(text)):
        faults += others
    elif others:
        remarks["Attachments not read, whose note came in another format too"] += len(others)
    return text, faults[0] if faults else ""


def _document_reference(resource: Resource, remarks: Counter[str]) -> Rows:
    attachments = [content.get("attachment", {}) for content in resource.get("content", [])]
    period = ("context.period.start", "context.period.end")
    day = _at(resource, "date", "content.attachment.creation", *period)
    kind = _concept(resource, "type", "category")
    yield [_patient(resource), _at(resource, "id"), day, kind, *_document(attachments, remarks)]


def _diagnostic_report(resource: Resource, remarks: Counter[str]) -> Rows:
    forms, conclusion = resource.get("presentedForm"), _at(resource, "conclusion")
    if not (forms or conclusion):
        remarks["Diagnostic reports with results but no text, left out"] += 1
        return
    text, fault = _document(forms, remarks) if forms else ("", "")
    day = _at(resource, "effectiveDateTime", "effectivePeriod.start", "issued")
    # Ids are unique only within a type of resource.
    note_id = _at(resource, "id") and f"DiagnosticReport/{resource['id']}"
    yield [_patient(resource), note_id, day, _concept(resource, "code"), text or conclusion, fault]


def _roster_entry(resource: Resource, remarks: Counter[str]) -> Rows:
    born, died = _at(resource, "birthDate"), _at(resource, "deceasedDateTime")[:10]
    identifiers = resource.get("identifier", [])
    numbers = (_at(each, "value") for each in identifiers if _at(each, "type.coding.code") == "MR")
    yield [_at(resource, "id"), next(numbers, ""), _at(resource, "gender"), born, died]


def _condition(resource: Resource, remarks: Counter[str]) -> Rows:
    dates = (_at(resource, path) for path in ("onsetDateTime", "onsetPeriod.start", "recordedDate"))
    day = next((each for each in dates if len(each) >= len("2021-01-31")), "")
    codings = [each for each in resource.get("code", {}).get("coding", []) if _at(each, "code")]
    if _at(resource, "verificationStatus.coding.code") == "refuted":
        remarks["Refuted conditions, left out"] += 1
    elif not (day and codings):
        remarks["Conditions with no code or no full date, left out"] += 1
    else:
        yield from ([_patient(resource), day, _at(c, "system"), _at(c, "code")] for c in codings)


class _Content(NamedTuple):
    headings: list[str]
    readers: dict[str, Callable[[Resource, Counter[str]], Rows]]


CONTENTS = {
    "notes": _Content(
        ["patient_id", "note_id", "note_date", "note_type", "text", "unreadable"],
        {"DocumentReference": _document_reference, "DiagnosticReport": _diagnostic_report},
    ),
    "roster": _Content(
        ["patient_id", "record_number", "gender", "birth_date", "death_date"],
        {"Patient": _roster_entry},
    ),
    "codes": _Content(["patient_id", "code_date", "system", "code"], {"Condition": _condition}),
}


def is_fhir(first: dict[str, Any]) -> bool:
    """The log of a bulk export counts: it holds no resources, and so gives no rows."""
    return "resourceType" in first or {"exportId", "eventId"} <= first.keys()


def read_fhir(name: str, objects: Objects, content: str) -> Table:
    headings, readers = CONTENTS.get(content, _Content([], {}))
    remarks: Counter[str] = Counter()

    def rows() -> Iterator[Row]:
        for number, resource in objects('"Bundle"', *(f'"{kind}"' for kind in readers)):
            kind = _at(resource, "resourceType")
            if kind == "Bundle":
                raise Refusal(
                    f"Line {number:,} is a Bundle. A bulk export has a resource on each line."
                )
            if kind not in readers:
                continue
            if any(_at(resource, path) == "entered-in-error" for path in _STATUSES):
                remarks["Entered in error, and left out"] += 1
                continue
            try:
                found = list(readers[kind](resource, remarks))
            except (AttributeError, TypeError):
                raise Refusal(f"Line {number:,} is not a valid {kind}.") from None
            yield from ((number, cells) for cells in found)

    return Table(name, headings, rows, unit="Line", layout="FHIR", remarks=remarks)
