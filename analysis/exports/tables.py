"""Exporting a table."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import IO

from django.db import transaction
from django.utils import timezone

from analysis.exports import formats, inputs, mentions, notes, novelty, phenotypes, results, work
from analysis.exports.columns import PATIENT_ID, Column, Sheet, Table, dictionary, unused_name
from analysis.exports.deidentified import deidentified
from analysis.exports.redcap import for_redcap
from analysis.locking import checked_fingerprint
from studies import audit
from studies.models import Outcome, Study, User
from studies.refusal import Refusal
from studies.unblinding import unblind

TABLES = {
    table.name: table
    for table in (
        Table("outcomes", "One row for each patient and outcome.", results.outcomes),
        Table("events", "The confirmed passages behind those results.", results.events),
        Table("closures", "Each hit and exclusion, with its date and reviewer.", results.closures),
        Table("flags", "Each flagged passage, with its own or inherited answer.", results.flags),
        Table("verdicts", "Every answer, undo and decision, with comments.", work.verdicts),
        Table("hours", "Active time for each person and day.", work.hours),
        Table("notes", "The notes as imported, with their full text.", notes.notes),
        Table("passages", "The notes cut into passages, for your own model.", notes.passages),
        Table("scores", "Each passage's score.", notes.scores),
        Table("mentions", "Each match of each term, with its context.", mentions.mentions),
        Table("novelty", "Each note's share of new information.", novelty.novelty),
        Table("codes", "The imported diagnosis and procedure codes.", inputs.codes),
        Table("labels", "The imported labels.", inputs.labels),
        Table("samples", "The patients of each sample, with their weights.", inputs.samples),
        Table("readings", "The marks made in whole-chart reading.", inputs.readings),
        Table("phenotypes", "Who is a case, by the latest method.", phenotypes.phenotypes),
        Table("matches", "The cases and their matched controls.", phenotypes.matches),
        Table("categories", "Abstractors' categories for whole patients.", phenotypes.categories),
        Table("audit", "Who changed, imported, exported or unblinded what.", work.audit),
    )
}


@dataclass(frozen=True, kw_only=True)
class Export:
    table: str
    format: str = "csv"
    outcome: str | None = None
    redcap: bool = False
    deidentified: bool = False
    unblinded: bool = False
    reason: str = ""

    def file_name(self, study: Study, *, dictionary: bool = False) -> str:
        marks = [name for name in ("redcap", "deidentified", "unblinded") if getattr(self, name)]
        stem = "-".join([study.slug, self.table, *marks, str(timezone.localdate())])
        return f"{stem}.dictionary.csv" if dictionary else f"{stem}.{self.format}"


def _sheet(study: Study, export: Export, chosen: Sequence[Outcome], locked_as: str) -> Sheet:
    sheet = TABLES[export.table].build(study, chosen)
    if export.unblinded:
        if PATIENT_ID not in sheet.columns:
            raise Refusal(f"The rows of '{export.table}' name no patient, so they carry no arm.")
        sheet = _with_roster(study, sheet)
    if export.deidentified:
        if export.table in ("audit", "passages"):
            raise Refusal(f"Without its text and dates, little would be left of '{export.table}'.")
        sheet = deidentified(study, sheet)
    if locked_as:
        name = unused_name("fingerprint", sheet.columns)
        mark = Column(name, "text", "That of the locked study's results", True, of_patient=True)
        sheet = Sheet([*sheet.columns, mark], ((*row, locked_as) for row in sheet.rows))
    return sheet


def _sheets(study: Study, export: Export) -> tuple[Sheet, Sheet]:
    """The table, whose rows are not read yet, and its data dictionary."""
    if export.redcap and (export.table, export.format) != ("outcomes", "csv"):
        raise Refusal("The REDCap file is the outcomes table, as CSV.")
    outcomes = study.outcomes.filter(key=export.outcome) if export.outcome else study.outcomes.all()
    chosen: Sequence[Outcome] = list(outcomes)
    if export.outcome and not chosen:
        raise Refusal(f"There is no outcome '{export.outcome}'.")
    locked_as = checked_fingerprint(study)
    if export.redcap:
        if not chosen:
            raise Refusal("The REDCap file has a form for each outcome. Add an outcome first.")
        return for_redcap({each.key: _sheet(study, export, [each], locked_as) for each in chosen})
    sheet = _sheet(study, export, chosen, locked_as)
    if export.format == "dta":
        from analysis.exports.formats.dta import names_in

        named = zip(sheet.columns, names_in(sheet), strict=True)
        return sheet, dictionary([column._replace(name=name) for column, name in named])
    return sheet, dictionary(sheet.columns)


def export_table(*, study: Study, export: Export, out: IO[bytes], by: User | None) -> int:
    """Logs the export, writes the table, and returns its number of rows."""
    sheet, _ = _sheets(study, export)
    with transaction.atomic():
        if export.unblinded:
            unblind(study=study, what=export.table, reason=export.reason, by=by)
        options = {name: value for name, value in asdict(export).items() if value}
        audit.log(study, "exported", by=by, **options)
    return formats.write(sheet, export.format, out)


def export_dictionary(*, study: Study, export: Export, out: IO[bytes]) -> None:
    """It holds no patient data, so nobody is unblinded by it."""
    formats.write(_sheets(study, export)[1], "csv", out)


def _with_roster(study: Study, sheet: Sheet) -> Sheet:
    """Any roster column might give the arm away, so they all wait for the unblinding."""
    found = study.patients.values_list("external_id", "arm", "columns")
    roster = {patient_id: (arm, more) for patient_id, arm, more in found}
    names = sorted({name for _, more in roster.values() for name in more})
    columns = [
        *sheet.columns,
        Column("arm", "text", "The patient's arm", coded=True, of_patient=True),
    ]
    for name in names:
        columns.append(
            Column(unused_name(name, columns), "text", "A column of the roster", of_patient=True)
        )
    position = columns.index(PATIENT_ID)

    def added(patient_id: str) -> list[str]:
        arm, more = roster.get(patient_id, ("", {}))
        return [arm, *(more.get(name, "") for name in names)]

    return Sheet(columns, ((*row, *added(row[position])) for row in sheet.rows))
