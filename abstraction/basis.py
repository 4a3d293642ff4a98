"""The reasons that a row of the outcome table can give for its status."""

from django.db import models


class Basis(models.TextChoices):
    CONFIRMED = "confirmed", "An abstractor confirmed the event"
    ALL_REJECTED = "all_rejected", "Every flagged passage was rejected"
    NONE_FLAGGED = "none_flagged", "No passage was flagged"
    NO_NOTES = "no_notes", "No eligible notes in the window"
    NOT_OPENED = "not_opened", "The review is not open"
    UNREAD = "unread", "Passages are still to be read"
    UNSURE = "unsure", "An unsure verdict needs a decision"
    UNSCREENED = "unscreened", "Notes are not screened or scored yet"
    UNREADABLE = "unreadable", "The text of a note is missing or could not be read"
    OUT_OF_DATE = "out_of_date", "New data or a new version has not reached the queue yet"
    DATES_CHANGED = "dates_changed", "Roster dates changed: open a new version of the review"
    NO_INDEX_DATE = "no_index_date", "The roster gives no index date"
    WINDOW_OPEN = "window_open", "The window ends after the last day of complete notes"


# For the chart of someone who has left the cohort, and so has no row.
NOT_ENROLLED = "not_enrolled"
NO_EVENT = (Basis.ALL_REJECTED, Basis.NONE_FLAGGED, Basis.NO_NOTES)


def status_of(basis: str) -> str:
    if basis == Basis.CONFIRMED:
        return "event"
    return "no_event" if basis in NO_EVENT else "incomplete"
