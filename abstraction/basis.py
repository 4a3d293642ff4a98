"""The reasons that a row of the outcome table can give for its status."""

from functools import cache

from django.db import models


class Basis(models.TextChoices):
    CONFIRMED = "confirmed", "An abstractor confirmed the event"
    EXCLUDED = "excluded", "An abstractor confirmed an exclusion"
    LATEST_FAILS = "latest_fails", "The latest value does not meet the measure"
    ALL_REJECTED = "all_rejected", "Every flagged passage was rejected"
    NONE_FLAGGED = "none_flagged", "No passage was flagged"
    NO_NOTES = "no_notes", "No eligible notes in the window"
    NOT_OPENED = "not_opened", "The review is not open"
    UNREAD = "unread", "Passages are still to be read"
    UNSURE = "unsure", "An unsure verdict needs a decision"
    SECOND_READ = "second_read", "A passage waits for its second reader"
    DISPUTED = "disputed", "Two readers disagree, which needs a decision"
    UNSCREENED = "unscreened", "Notes are not screened or scored yet"
    UNREADABLE = "unreadable", "The text of a note is missing or could not be read"
    OUT_OF_DATE = "out_of_date", "New data or a new version has not reached the queue yet"
    DATES_CHANGED = "dates_changed", "Roster dates changed: open a new version of the review"
    NO_INDEX_DATE = "no_index_date", "The roster gives no index date"
    WINDOW_OPEN = "window_open", "The window ends after the last day of complete notes"


# For the chart of someone who has left the cohort, and so has no row.
NOT_ENROLLED = "not_enrolled"
NO_EVENT = (Basis.ALL_REJECTED, Basis.NONE_FLAGGED, Basis.NO_NOTES, Basis.LATEST_FAILS)
IN_REVIEW = (Basis.UNREAD, Basis.SECOND_READ, Basis.UNSURE, Basis.DISPUTED)
# By the answer of the passage that decides.
BY_ANSWER = {"yes": Basis.CONFIRMED, "exclude": Basis.EXCLUDED, "gap": Basis.LATEST_FAILS}


@cache
def status_of(basis: str) -> str:
    if basis == Basis.CONFIRMED:
        return "event"
    if basis == Basis.EXCLUDED:
        return "excluded"
    return "no_event" if basis in NO_EVENT else "incomplete"
