from django.db import models

from abstraction.models.chart import Chart
from studies.models import Note


class Item(models.Model):
    """A span that some version of the protocol flagged. Its verdicts outlive that version."""

    chart = models.ForeignKey(Chart, models.CASCADE, related_name="items", db_index=False)
    note = models.ForeignKey(Note, models.PROTECT, related_name="+")
    start = models.PositiveIntegerField()
    end = models.PositiveIntegerField()
    date = models.DateField()

    # Under the chart's protocol.
    flagged = models.BooleanField(default=True)
    score = models.FloatField()
    # Its place in the shuffle of all flagged passages.
    place = models.BigIntegerField()
    # What a person reading the whole chart in date order would have read by this passage's end.
    words_to_here = models.PositiveBigIntegerField()
    # The same for a passage and its copies, which share one answer. Only the first is served.
    copy_key = models.CharField(max_length=24, blank=True, default="")
    is_copy = models.BooleanField(default=False)
    # Whether its text also stands in a note from before the window.
    predates = models.BooleanField(default=False)

    # As `settling.Settled` describes them. The answer is blank while it has none.
    answer = models.CharField(max_length=50, blank=True)
    found_on = models.DateField(null=True)
    first_reader = models.BigIntegerField(null=True)
    verdict = models.ForeignKey(
        "Verdict", models.DO_NOTHING, null=True, related_name="+", db_index=False
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["chart", "note", "start", "end"], name="one_item_per_span"
            )
        ]
