from django import template

register = template.Library()


@register.filter
def duration(hours: float) -> str:
    if 0 < hours < 1 / 60:
        return f"{round(hours * 3600)} s"
    if hours < 1:
        return f"{round(hours * 60)} min"
    return f"{hours:,.{int(hours < 100)}f} h"
