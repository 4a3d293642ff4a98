from collections.abc import Callable
from typing import Any

from django import template
from django.utils.html import format_html

from analysis.stats.estimate import Estimate

register = template.Library()


@register.filter
def duration(hours: float) -> str:
    if 0 < hours < 1 / 60:
        return f"{round(hours * 3600)} s"
    if hours < 1:
        return f"{round(hours * 60)} min"
    return f"{hours:,.{int(hours < 100)}f} h"


def _with_limits(estimate: Any, words: Callable[[float], str], unit: str = "") -> str:
    if isinstance(estimate, dict):  # as it is stored
        estimate = Estimate(**estimate)
    if not isinstance(estimate, Estimate):
        return ""
    if estimate.value is None:
        return format_html('<span class="help">Cannot be estimated: {}</span>', estimate.reason)
    if estimate.low is None or estimate.high is None:
        return words(estimate.value) + unit
    return format_html(
        '{}{} <span class="limits">({} to {})</span>',
        *(words(estimate.value), unit, words(estimate.low), words(estimate.high)),
    )


@register.filter
def hundredths(share: float, places: int = 1) -> str:
    return f"{100 * share:z.{places}f}".replace("-", "−")


@register.filter
def percent(estimate: Estimate | None) -> str:
    return _with_limits(estimate, hundredths, "%")


@register.filter
def points(estimate: Estimate | None) -> str:
    return _with_limits(estimate, hundredths, " points")


@register.filter
def decimal(estimate: Estimate | None) -> str:
    return _with_limits(estimate, lambda value: f"{value:z.3f}".replace("-", "−"))


@register.filter
def number(estimate: Estimate | None) -> str:
    return _with_limits(estimate, "{:,.0f}".format)


@register.filter
def p_value(test: Any) -> str:
    if not test:
        return "cannot be tested"
    return "p < 0.001" if test.p_value < 0.001 else f"p = {test.p_value:.3f}"
