"""Grouping patients by roster columns, without giving the arms away."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from studies.models import Study
from studies.refusal import Refusal

MOST_VALUES = 12
# A column is kept back if it predicts the arm of this share of the patients.
_REVEALING = 0.85


def roster_groups(study: Study) -> dict[str, dict[int, str]]:
    """Each column that can be shown, with each patient's value."""
    rows = list(study.patients.filter(enrolled=True).values_list("id", "arm", "columns"))
    groups = {}
    for name in sorted({name for _, _, columns in rows for name in columns}):
        values = {pk: columns.get(name, "") or "(blank)" for pk, _, columns in rows}
        few = 1 < len(set(values.values())) <= MOST_VALUES
        if few and not _reveals([(values[pk], arm) for pk, arm, _ in rows if arm]):
            groups[name] = values
    return groups


def _reveals(pairs: Sequence[tuple[str, str]]) -> bool:
    arms: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for value, arm in pairs:
        arms[value][arm] += 1
    guessed = sum(max(each.values()) for each in arms.values())
    commonest = max(Counter(arm for _, arm in pairs).values(), default=0)
    return guessed > commonest and guessed >= _REVEALING * len(pairs)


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
