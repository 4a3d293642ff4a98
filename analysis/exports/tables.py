"""Exporting a table. Arms leave the database here and nowhere else."""

from collections.abc import Sequence
from typing import IO

from django.db import transaction

from analysis.exports import notes, results, work
from analysis.exports.columns import PATIENT_ID, Column, Sheet, Table, unused_name
from analysis.exports.formats import write_csv
from studies import audit
from studies.models import Membership, Outcome, Role, Study, User
from studies.refusal import Refusal

TABLES = {
    table.name: table
    for table in (
        Table("outcomes", "One row for each patient and outcome.", results.outcomes, True),
        Table("events", "The confirmed passages behind those results.", results.events, True),
        Table("verdicts", "Every answer, undo and decision, with comments.", work.verdicts, True),
        Table("hours", "Active time for each person and day.", work.hours),
        Table("notes", "The notes as imported, with their full text.", notes.notes, True),
        Table("passages", "The notes cut into passages, for your own model.", notes.passages),
        Table("scores", "Each passage's score.", notes.scores),
        Table("audit", "Who changed, imported, exported or unblinded what.", work.audit),
    )
}


def export_table(
    *,
    study: Study,
    name: str,
    out: IO[bytes],
    by: User | None,
    outcome: Outcome | None = None,
    unblinded: bool = False,
    reason: str = "",
) -> int:
    """Logs the export, writes the table, and returns its number of rows."""
    table = TABLES[name]
    if unblinded and not table.by_patient:
        raise Refusal(f"The rows of '{name}' are not about patients, so they carry no arm.")
    chosen: Sequence[Outcome] = [outcome] if outcome else list(study.outcomes.all())
    sheet = table.build(study, chosen)
    with transaction.atomic():
        if unblinded:
            _log_unblinding(study, by, name, reason)
            sheet = _with_roster(study, sheet)
        audit.log(study, "exported", by=by, table=name, unblinded=unblinded)
    return write_csv(sheet, out)


def _log_unblinding(study: Study, by: User | None, table: str, reason: str) -> None:
    audit.log(study, "unblinded", by=by, table=table, reason=reason)
    if by:
        Membership.objects.update_or_create(
            study=study,
            user=by,
            defaults={"has_seen_arms": True},
            create_defaults={"has_seen_arms": True, "role": Role.ADMIN},
        )


def _with_roster(study: Study, sheet: Sheet) -> Sheet:
    """Any roster column might give the arm away, so they all wait for the unblinding."""
    found = study.patients.values_list("external_id", "arm", "columns")
    roster = {patient_id: (arm, more) for patient_id, arm, more in found}
    names = sorted({name for _, more in roster.values() for name in more})
    columns = [*sheet.columns, Column("arm", "text", "The patient's arm")]
    for name in names:
        columns.append(Column(unused_name(name, columns), "text", "A column of the roster"))
    position = columns.index(PATIENT_ID)

    def added(patient_id: str) -> list[str]:
        arm, more = roster.get(patient_id, ("", {}))
        return [arm, *(more.get(name, "") for name in names)]

    return Sheet(columns, ((*row, *added(row[position])) for row in sheet.rows))
