"""Grouping patients by roster columns, without giving the arms away."""

from collections import Counter
from collections.abc import Sequence

from studies.importing.dates import readings
from studies.models import Study
from studies.refusal import Refusal

MOST_VALUES, FEWEST_PATIENTS = 12, 5
OTHER = "(other)"


def roster_groups(study: Study) -> dict[str, dict[int, str]]:
    """Each column that can be shown, with each patient's value. Rare values are put together."""
    rows = list(study.patients.filter(enrolled=True).values_list("id", "arm", "columns"))
    groups = {}
    for name in sorted({name for _, _, columns in rows for name in columns}):
        values = {pk: columns.get(name, "") or "(blank)" for pk, _, columns in rows}
        counts = Counter(values.values())
        if len(counts) > MOST_VALUES or any(map(readings, counts)):  # dates identify patients
            continue
        values = {pk: v if counts[v] >= FEWEST_PATIENTS else OTHER for pk, v in values.items()}
        pairs = [(values[pk], arm) for pk, arm, _ in rows if arm]
        if len(set(values.values())) > 1 and not _goes_with_the_arm(pairs):
            groups[name] = values
    return groups


def _goes_with_the_arm(pairs: Sequence[tuple[str, str]]) -> bool:
    """Clearly, and strongly, as a column that was filled in after randomisation may."""
    from scipy.stats import contingency  # slow to load

    if not pairs:
        return False
    table = contingency.crosstab(*zip(*pairs, strict=True)).count
    if min(table.shape) < 2:
        return False
    is_clear = contingency.chi2_contingency(table, correction=False).pvalue < 0.01
    return bool(is_clear and contingency.association(table) > 0.15)


def chosen_groups(study: Study, names: Sequence[str]) -> dict[str, dict[int, str]]:
    groups = roster_groups(study) if names else {}
    for name in names:
        if name not in groups:
            raise Refusal(
                f"Patients cannot be grouped by '{name}'. It takes a column of the roster with "
                f"2 to {MOST_VALUES} values that does not give the arm away: "
                f"{', '.join(groups) or 'this roster has none'}."
            )
    return {name: groups[name] for name in names}
