"""A question about power, checked, for the page, the command and the API alike."""

from typing import Any

from django import forms

from analysis.stats import power as stats

_AS_A_SHARE = "Give a proportion under 1, such as 0.8 for 80%%."


class Share(forms.FloatField):
    def __init__(self, label: str, **kwargs: Any) -> None:
        limits: dict[str, Any] = {"min_value": 0, "max_value": 1} | kwargs
        super().__init__(label=label, error_messages={"max_value": _AS_A_SHARE}, **limits)


class TrialForm(forms.Form):
    n1 = forms.IntegerField(label="Patients in the control arm", min_value=1, max_value=10**8)
    n2 = forms.IntegerField(label="Patients in the other arm", min_value=1, max_value=10**8)
    p1 = Share("Proportion with the event, in controls")
    alpha = Share("Two-sided alpha", min_value=1e-9, max_value=0.999)
    power = Share("Power", min_value=0.001, max_value=0.9999)


class PowerForm(TrialForm):
    sensitivity = Share("Sensitivity")
    specificity = Share("Specificity", help_text="1 for screened review.")
    p2 = Share(
        "Proportion in the other arm", required=False, help_text="For power and sample size."
    )
    seed = forms.IntegerField(label="Seed of the simulation", min_value=0, max_value=2**31 - 1)

    USUAL = {"alpha": 0.05, "power": 0.8, "sensitivity": 1, "specificity": 1, "seed": 1}

    @property
    def plan(self) -> stats.Plan:
        names = ("n1", "n2", "p1", "sensitivity", "specificity", "alpha")
        return stats.Plan(*(self.cleaned_data[name] for name in names))

    def answer(self) -> dict[str, Any]:
        """Plain values. One that cannot be estimated is None, and `reason` says why."""
        plan, given = self.plan, self.cleaned_data
        up, down = (
            stats.detectable_difference(plan, given["power"], rise) for rise in (True, False)
        )
        p2 = given["p2"]
        if p2 is None and up.value is not None:
            p2 = plan.p1 + up.value
        answer = given | {
            "detectable_difference": up.value,
            "detectable_decrease": down.value,
            "reason": up.reason or down.reason,
            **dict.fromkeys(["calculated_power", "simulated_power", "sample_size"]),
        }
        if p2 is not None and not plan.problem:
            answer["calculated_power"] = stats.power(plan, p2)
            answer["simulated_power"] = stats.simulated_power(plan, p2, given["seed"])
        if given["p2"] is not None:
            answer["sample_size"] = stats.sample_size(plan, given["p2"], given["power"])
        return answer

    @property
    def faults(self) -> str:
        return " ".join(f"{name}: {errors[0]}" for name, errors in self.errors.items())
