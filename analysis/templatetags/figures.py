from django import template

register = template.Library()


@register.filter
def duration(hours: float) -> str:
    if abs(hours) < 1:
        return f"{round(hours * 60)} min"
    return f"{hours:,.{int(abs(hours) < 100)}f} h"
