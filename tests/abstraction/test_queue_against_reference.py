"""The queue and the outcome table against a slow, obvious reference."""

from datetime import timedelta
from typing import NamedTuple

import pytest
from django.db import transaction
from django.db.models import F
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from abstraction.adjudication import adjudicate, open_to_decision
from abstraction.models import Assignment
from abstraction.preview import preview
from abstraction.protocols import draft_protocol
from tests.cast import Trial, day

PATIENTS = ["p1", "p2", "p3"]
READERS = st.sampled_from([0, 1])
NOTES = st.tuples(
    st.sampled_from(PATIENTS),
    st.integers(-1, 5),
    st.lists(st.sampled_from(["alpha", "alpha", "beta", "other"]), min_size=1, max_size=2),
)
CHOICES = st.fixed_dictionaries(
    {
        "stop": st.sampled_from(["first", "first", "any", "all"]),
        "order": st.sampled_from(["earliest_first", "shuffled"]),
        "terms": st.sampled_from([["alpha"], ["alpha", "beta"], ["beta"]]),
        "window_start": st.sampled_from([-1, 0]),
        "window_end": st.sampled_from([3, 4]),
        "codebook": st.sampled_from(["One", "Two"]),
    }
)


class Passage(NamedTuple):
    patient: str
    day: int
    word: str


def outcome_of(stop, yes_days):
    if not yes_days:
        return "no_event", ""
    return "event", "" if stop == "any" else day(min(yes_days))


class Review(RuleBasedStateMachine):
    @initialize(choices=CHOICES, notes=st.lists(NOTES, min_size=3, max_size=8))
    def start(self, choices, notes):
        self.database = transaction.atomic()
        self.database.__enter__()
        self.trial, self.choices = Trial(**choices), choices
        self.index = dict.fromkeys(PATIENTS, 0)
        self.passages, self.answers = {}, {}
        # Every assignment ever seen, and the latest for each passage.
        self.issued, self.latest = [], {}
        self.used, self.standing, self.holding = set(), {}, {}
        self.too_old = set()
        self.trial.roster(*PATIENTS)
        self.add_notes([("p1", 2, ["alpha", "beta"]), *notes])
        self.trial.open()
        self.readers = [self.trial.member("ann"), self.trial.member("bob")]

    def teardown(self):
        if hasattr(self, "database"):
            transaction.set_rollback(True)
            self.database.__exit__(None, None, None)

    # The reference

    def flagged(self, patient):
        first, last = self.choices["window_start"], self.choices["window_end"]
        return {
            text: passage
            for text, passage in self.passages.items()
            if passage.patient == patient
            and passage.word in self.choices["terms"]
            and first <= passage.day - self.index[patient] <= last
        }

    def yes_days(self, patient):
        return [
            p.day for text, p in self.flagged(patient).items() if self.answers.get(text) == "yes"
        ]

    def matters(self, text):
        """Could a yes here change the patient's status or date?"""
        passage, stop = self.passages[text], self.choices["stop"]
        if text not in self.flagged(passage.patient) or self.answers.get(text) in ("yes", "no"):
            return False
        known = self.yes_days(passage.patient)
        return stop == "all" or outcome_of(stop, known) != outcome_of(stop, [*known, passage.day])

    def expected(self, patient):
        if any(map(self.matters, self.flagged(patient))):
            return "incomplete", ""
        return outcome_of(self.choices["stop"], self.yes_days(patient))

    def unread(self):
        return {text for text in self.passages if self.matters(text) and text not in self.answers}

    # What people do

    def add_notes(self, notes):
        rows = []
        for patient, number, words in notes:
            texts = [f"{word} number {len(self.passages) + n}." for n, word in enumerate(words)]
            for text, word in zip(texts, words, strict=True):
                self.passages[text] = Passage(patient, number, word)
            rows.append((patient, number, "\n\n".join(texts)))
        self.trial.notes(*rows)

    def receive(self, who, reply, undone=None):
        assignment, held = reply["assignment"], self.holding.get(who)
        others = {each["text"] for reader, each in self.holding.items() if reader != who}
        if held and not held.get("expired") and not undone:
            assert assignment["id"] == held["id"]
        if assignment is None:
            live = {each["text"] for each in self.holding.values() if not each.get("expired")}
            assert self.unread() <= live
            assert reply["state"] == ("waiting" if self.unread() else "done")
        elif not held or assignment["id"] != held["id"]:
            text = assignment["text"]
            assert text == undone or text in self.unread()
            assert assignment["id"] not in {each["id"] for _, each in self.issued}
            assert text not in others or self.holding[1 - who].get("expired")
            self.check_order(who, text, undone)
            self.issued.append((who, assignment))
            self.latest[text] = assignment["id"]
        is_new = not undone and (not held or not assignment or assignment["id"] != held["id"])
        if is_new and self.holding.get(1 - who, {}).get("expired"):
            del self.holding[1 - who]
        self.holding.pop(who, None)
        if assignment:
            self.holding[who] = dict(assignment)

    def check_order(self, who, text, undone):
        if undone or self.choices["order"] == "shuffled":
            return
        colleague = self.holding.get(1 - who, {})
        taken = {colleague["text"]} if colleague and not colleague.get("expired") else set()
        passage = self.passages[text]
        rivals = [self.passages[each] for each in self.unread() - taken]
        assert passage.day == min(each.day for each in rivals if each.patient == passage.patient)

    @rule(who=READERS)
    def ask(self, who):
        self.receive(who, self.readers[who].next())

    def send(self, who, assignment, verdict):
        text, key = assignment["text"], assignment["id"]
        reply = self.readers[who].answer(assignment, verdict)
        if key not in self.used and self.latest[text] == key:
            assert reply["stored"]
            self.used.add(key)
            if key not in self.too_old:
                self.answers[text], self.standing[text] = verdict, key
            if self.holding.get(who, {}).get("id") == key:
                del self.holding[who]
        elif key not in self.used:
            assert not reply["stored"]
        self.receive(who, reply)

    @rule(
        who=READERS, verdicts=st.lists(st.sampled_from(["yes", "no", "no", "unsure"]), max_size=3)
    )
    def read(self, who, verdicts):
        self.ask(who)
        for verdict in verdicts:
            if who in self.holding:
                self.send(who, self.holding[who], verdict)

    @precondition(lambda self: self.issued)
    @rule(data=st.data(), verdict=st.sampled_from(["yes", "no"]))
    def answer_late_or_again(self, data, verdict):
        self.send(*self.issued[data.draw(st.integers(0, len(self.issued) - 1))], verdict)

    def undoable(self):
        return [
            (who, each)
            for who, each in self.issued
            if self.standing.get(each["text"]) == each["id"]
            and each["text"] in self.flagged(self.passages[each["text"]].patient)
        ]

    @precondition(lambda self: self.undoable())
    @rule(data=st.data())
    def undo(self, data):
        options = self.undoable()
        who, assignment = options[data.draw(st.integers(0, len(options) - 1))]
        text = assignment["text"]
        del self.answers[text], self.standing[text]
        reply = self.readers[who].undo(assignment)
        assert reply["assignment"]["text"] == text
        self.receive(who, reply, undone=text)
        assert self.readers[who].undo(assignment) == reply

    @precondition(lambda self: "unsure" in self.answers.values())
    @rule(answer=st.sampled_from(["yes", "no"]))
    def decide(self, answer):
        protocol = self.trial.protocol
        if item := open_to_decision(protocol).order_by("verdict").last():
            verdict = item.verdict
            text = item.note.body.text[item.start : item.end]
            judge = self.trial.member("judge", "coordinator").user
            adjudicate(verdict=verdict, protocol=protocol, answer=answer, reason="", by=judge)
            self.answers[text] = answer
            self.standing.pop(text, None)

    @precondition(lambda self: self.holding)
    @rule()
    def leases_run_out(self):
        Assignment.objects.update(seen_at=F("seen_at") - timedelta(hours=1))
        for assignment in self.holding.values():
            assignment["expired"] = True

    @rule(notes=st.lists(NOTES, min_size=1, max_size=2))
    def notes_arrive_late(self, notes):
        self.add_notes(notes)

    @rule(choices=CHOICES, reread=st.booleans(), index=st.integers(-1, 1))
    def open_a_new_version(self, choices, reread, index):
        if choices == self.choices and index == self.index["p2"]:
            return
        self.trial.change(**choices)
        self.trial.load("roster", [["patient_id", "index_date"], ["p2", day(index)]])
        self.trial.screen()
        before = self.table("follow_up_days", "days_to_event")
        promised = preview(draft_protocol(self.trial.outcome, reread=reread)).changes
        self.trial.open(reread=reread)
        after = self.table("follow_up_days", "days_to_event")
        assert [each.patient_id for each in promised] == [
            p for p in PATIENTS if before[p] != after[p]
        ]
        moved = index != self.index["p2"]
        self.choices, self.index["p2"] = choices, index
        for who, held in list(self.holding.items()):
            patient = self.passages[held["text"]].patient
            if reread or held["text"] not in self.flagged(patient) or (moved and patient == "p2"):
                del self.holding[who]
        if reread:
            self.answers, self.standing = {}, {}
            self.too_old = {each["id"] for _, each in self.issued}

    def table(self, *more):
        names = ("status", "event_date", *more)
        return {r["patient_id"]: tuple(r[n] for n in names) for r in self.trial.export("outcomes")}

    @invariant()
    def the_table_is_right(self):
        assert self.table() == {patient: self.expected(patient) for patient in PATIENTS}


@pytest.mark.django_db
def test_the_queue_and_the_table_agree_with_the_reference():
    run_state_machine_as_test(Review, settings=settings(max_examples=40, stateful_step_count=25))
