from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from analysis.drawing import charts
from analysis.power_request import PowerForm
from analysis.stats.power import monte_carlo_check

# The trial of Lee et al.
_EXAMPLE = {"n1": 1256, "n2": 1256, "p1": 0.335, "sensitivity": 0.926}


def power(request: HttpRequest) -> HttpResponse:
    form = PowerForm(PowerForm.USUAL | _EXAMPLE | request.GET.dict())
    context: dict[str, object] = {"form": form}
    if form.is_valid():
        answer, plan = form.answer(), form.plan
        check = monte_carlo_check(plan, answer["power"], answer["seed"])
        figures = [charts.power_surface(plan, answer["power"])]
        figures += [charts.bland_altman(check)] if check else []
        context |= {"answer": answer, "check": check, "figures": figures}
    return render(request, "power.html", context)
