"""The queue with copies, second reads and adjudication, against a slow, obvious reference."""

from collections import defaultdict

import pytest
from django.db import transaction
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

from abstraction.adjudication import awaiting_decision
from tests.abstraction.test_queue_against_reference import outcome_of
from tests.cast import Trial

PATIENTS = ["p", "q"]
READERS = st.sampled_from([0, 1, 2])
NOTES = st.tuples(st.sampled_from(PATIENTS), st.integers(-1, 3), st.sampled_from("abcd"))
CHOICES = st.fixed_dictionaries(
    {
        "stop": st.sampled_from(["first", "first", "any"]),
        "order": st.sampled_from(["earliest_first", "shuffled"]),
        "double_review": st.sampled_from([0, 1]),
        "confirm_events": st.booleans(),
    }
)


class CheckedReview(RuleBasedStateMachine):
    @initialize(choices=CHOICES, notes=st.lists(NOTES, min_size=3, max_size=8))
    def start(self, choices, notes):
        self.database = transaction.atomic()
        self.database.__enter__()
        self.trial, self.choices = Trial(**choices), choices
        # By text: the days of its copies, each person's answer with its assignment, the decision.
        self.days, self.reads, self.decisions = defaultdict(list), defaultdict(dict), {}
        self.holding = {}
        self.readers = [self.trial.member(name) for name in ("ann", "bob", "cy")]
        self.trial.roster(*PATIENTS)
        self.notes_arrive([("p", 2, "a"), *notes])
        self.trial.open()

    def teardown(self):
        if hasattr(self, "database"):
            transaction.set_rollback(True)
            self.database.__exit__(None, None, None)

    # The reference

    def day_of(self, text):
        return min((day for day in self.days[text] if day >= 0), default=None)

    def predates(self, text):
        return min(self.days[text], default=0) < 0

    def firm(self, text):
        """Its answer, once that is beyond doubt."""
        answers = [answer for answer, _ in self.reads[text].values()]
        if text in self.decisions:
            return self.decisions[text]
        if set(answers) not in ({"yes"}, {"no"}):
            return None
        twice = self.choices["double_review"] or (
            self.choices["confirm_events"] and "yes" in answers
        )
        return None if twice and len(answers) < 2 else answers[0]

    def flagged(self, patient):
        return [t for t in self.days if t.endswith(patient) and self.day_of(t) is not None]

    def matters(self, text):
        known = [self.day_of(t) for t in self.flagged(text[-1]) if self.firm(t) == "yes"]
        stop, possible = self.choices["stop"], [*known, self.day_of(text)]
        return not self.firm(text) and outcome_of(stop, known) != outcome_of(stop, possible)

    def expected(self, patient):
        if any(map(self.matters, self.flagged(patient))):
            return "incomplete", ""
        known = [self.day_of(t) for t in self.flagged(patient) if self.firm(t) == "yes"]
        return outcome_of(self.choices["stop"], known)

    # What people do

    @rule(notes=st.lists(NOTES, min_size=1, max_size=2))
    def notes_arrive(self, notes):
        for patient, number, word in notes:
            text = f"hospice {word} {patient}"
            if number < 0 and not self.predates(text):
                self.reads.pop(text, None)
                self.decisions.pop(text, None)
                self.holding = {k: v for k, v in self.holding.items() if v["text"] != text}
            self.days[text].append(number)
        self.trial.notes(*((p, n, f"hospice{' ' * (2 + n % 2)}{w} {p}") for p, n, w in notes))

    def receive(self, who, reply, is_undone=False):
        assignment, held = reply["assignment"], self.holding.pop(who, {})
        if assignment:
            text = assignment["text"] = " ".join(assignment["text"].split())
            if assignment["id"] != held.get("id") and not is_undone:
                assert self.matters(text) or (len(self.reads[text]) == 1 and not self.firm(text))
                assert who not in self.reads[text]
                assert all(answer != "unsure" for answer, _ in self.reads[text].values())
                assert text not in [each["text"] for each in self.holding.values()]
                assert assignment["study_day"] == self.day_of(text)
            assert assignment["predates"] == self.predates(text)
            self.holding[who] = assignment
        return assignment

    @rule(
        who=READERS,
        verdicts=st.lists(st.sampled_from(["yes", "yes", "no", "no", "unsure"]), max_size=3),
    )
    def read(self, who, verdicts):
        assignment = self.receive(who, self.readers[who].next())
        for verdict in verdicts:
            if assignment:
                reply = self.readers[who].answer(assignment, verdict)
                assert reply["stored"]
                self.reads[assignment["text"]][who] = verdict, assignment
                del self.holding[who]
                assignment = self.receive(who, reply)

    def undoable(self):
        texts = [text for text in self.reads if text not in self.decisions]
        return [(who, text) for text in texts for who in self.reads[text]]

    @precondition(lambda self: self.undoable())
    @rule(data=st.data())
    def undo(self, data):
        who, text = data.draw(st.sampled_from(self.undoable()))
        _, assignment = self.reads[text].pop(who)
        assert self.receive(who, self.readers[who].undo(assignment), is_undone=True)["text"] == text

    @rule(answer=st.sampled_from(["yes", "no"]))
    def decide(self, answer):
        for item in awaiting_decision(self.trial.protocol)[:1]:
            text = " ".join(item.note.body.text.split())
            assert self.matters(text)
            self.trial.resolve(answer)
            self.decisions[text] = answer

    @rule()
    def finish(self):
        for _ in range(12):
            if "incomplete" not in {row["status"] for row in self.trial.export("outcomes")}:
                return
            for who in range(3):
                self.read(who, ["no"] * 3)
            self.decide("no")
        pytest.fail("The review is stuck.")

    @invariant()
    def the_table_is_right(self):
        table = {
            r["patient_id"]: (r["status"], r["event_date"]) for r in self.trial.export("outcomes")
        }
        assert table == {patient: self.expected(patient) for patient in PATIENTS}


@pytest.mark.django_db
def test_copies_second_reads_and_decisions_agree_with_the_reference():
    limits = settings(max_examples=30, stateful_step_count=15)
    run_state_machine_as_test(CheckedReview, settings=limits)
