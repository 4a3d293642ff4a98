import pytest
from django.core.management import call_command

from chartsift.erasing import start_erasing
from tests.cast import Trial, day


@pytest.mark.django_db(transaction=True)
def test_a_review_from_the_first_schema_keeps_its_rules_and_its_table():
    trial = Trial(copies=False).start(
        ("p", 1, "hospice"), ("p", 2, "hospice"), ("q", 3, "hospice yes")
    )
    ann = trial.member("ann")
    ann.read_all(lambda text: "unsure" if "yes" in text else "no")
    table = trial.export("outcomes")
    for app, name in (("abstraction", "0002"), ("screening", "0002"), ("studies", "0001")):
        call_command("migrate", app, name, verbosity=0)
    call_command("migrate", verbosity=0)
    assert trial.export("outcomes") == table
    assert trial.outcome.study.notes_in_use == 3
    assert trial.protocol.choices() == trial.outcome.choices()
    assert (trial.protocol.copies, trial.protocol.double_review) == (False, 0)
    trial.resolve("yes")
    assert trial.result("q") == ("event", day(3))


@pytest.mark.django_db(transaction=True)
def test_a_patient_who_was_erased_and_enrolled_again_leaves_the_table():
    trial = Trial().start(("p", 1, "hospice"), ("q", 1, "hospice"))
    trial.finish(start_erasing(study=trial.study, patient_id="q", by=None))
    trial.study.patients.update(enrolled=True)
    call_command("migrate", "studies", "0007", verbosity=0)
    call_command("migrate", verbosity=0)
    assert [row["patient_id"] for row in trial.export("outcomes")] == ["p"]
    assert trial.study.patients.filter(erased=True).count() == 1
