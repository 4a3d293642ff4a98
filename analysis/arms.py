"""Each patient's arm, for someone who has been unblinded."""

import re
from collections import defaultdict
from collections.abc import Iterable

from studies.models import Study

NO_ARM = "No arm given"
_CONTROL = re.compile(r"control|usual|placebo|standard|sham|(?<![\w.,])0(?![\w.,])", re.IGNORECASE)


def usual_control(study: Study) -> str:
    names: list[str] = study.arms
    return next(filter(_CONTROL.search, names), names[0] if names else "")


def by_arm(study: Study, patients: Iterable[int], control: str) -> dict[str, set[int]]:
    """The control arm comes first, and those with no arm last."""
    arms = dict(study.patients.values_list("id", "arm"))
    groups = defaultdict(set)
    for patient in patients:
        groups[arms[patient] or NO_ARM].add(patient)
    return dict(sorted(groups.items(), key=lambda g: (g[0] != control, g[0] == NO_ARM, g[0])))
