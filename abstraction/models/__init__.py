from abstraction.models.assignment import Assignment
from abstraction.models.chart import Chart
from abstraction.models.chart_lease import ChartLease
from abstraction.models.item import Item
from abstraction.models.protocol import Protocol
from abstraction.models.time import Activity, Sitting, TimeEntry
from abstraction.models.verdict import Answer, Attempt, Comment, Details, Verdict

__all__ = [
    "Activity",
    "Answer",
    "Assignment",
    "Attempt",
    "Chart",
    "ChartLease",
    "Comment",
    "Details",
    "Item",
    "Protocol",
    "Sitting",
    "TimeEntry",
    "Verdict",
]
