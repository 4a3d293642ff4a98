import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest
from click.testing import CliRunner
from django.core.exceptions import ValidationError

from abstraction.patient_labels import label_patient
from abstraction.sampling import Stratum
from abstraction.whole_charts import take_chart
from abstraction.withdrawal import start_withdrawal
from analysis.locking import lock_study, unlock_study
from analysis.phenotypes.cohorts import start_phenotyping
from analysis.phenotypes.labels import patient_labels
from analysis.phenotypes.new_study import start_study_from
from analysis.phenotypes.overview import findings
from analysis.phenotypes.samples import draw_any_sample
from analysis.report import write_report
from chartsift.cli.phenotyping import phenotype_command
from chartsift.cli.validating import sample_command
from chartsift.study_file import apply_study_file
from examples.cohorts.make_data import make
from studies.models import Study
from studies.refusal import Refusal
from tests.cast import Trial, day

pytestmark = pytest.mark.django_db
EXAMPLE = Path(__file__).parents[2] / "examples" / "cohorts"
CODES = ["patient_id", "code_date", "system", "code"]


def run(trial, method, outcome=None):
    return trial.finish(start_phenotyping(outcome=outcome or trial.outcome, method=method, by=None))


def study(**phenotype):
    return Trial(window_start=None, window_end=None, phenotype=phenotype)


def table(trial, *names):
    return {row["patient_id"]: tuple(row[n] for n in names) for row in trial.export("phenotypes")}


@pytest.fixture
def example(trial, tmp_path):
    make(tmp_path)
    trial.study, _ = apply_study_file(path=EXAMPLE / "study.toml", by=None)
    for content in ("roster", "notes", "codes"):
        trial.load(content, tmp_path / f"{content}.csv")
    for key in ("asthma", "aneurysm"):
        trial.load("labels", tmp_path / f"{key}-labels.csv", outcome=key)
    return trial


def test_the_asthma_criteria_beat_codes_and_date_the_onset(example):
    asthma = example.study.outcomes.get(key="asthma")
    run(example, "criteria", asthma)
    (found,) = findings(asthma)["runs"]
    criteria, codes = found["checks"]
    assert criteria["specificity"]["value"] == 1
    assert criteria["sensitivity"]["value"] > 0.9 > codes["sensitivity"]["value"]
    before, on_time, after, _ = found["timeliness"][0]["counts"]
    assert before == 0 < on_time
    assert on_time > after
    case = next(row for row in example.export("phenotypes") if row["is_case"] == "1")
    browser = example.member("cara", "coordinator").browser
    page = browser.get(f"/studies/cohorts/outcomes/asthma/cohort/patient/{case['patient_code']}/")
    assert "asthma: met on" in page.text
    assert case["patient_id"] not in page.text


def test_the_aneurysm_cohort_runs_from_candidates_to_a_new_study(example):
    outcome = example.study.outcomes.get(key="aneurysm")
    for method in ("tree", "lasso", "match"):
        run(example, method, outcome)
    lasso, tree = findings(outcome)["runs"]
    assert [each["name"] for each in lasso["models"]][1:] == [
        "LASSO, codes only",
        "LASSO, NLP only",
    ]
    assert lasso["models"][0]["auc_632"]["value"] > 0.85
    assert tree["tree"]["feature"]
    assert not any("No patient has a code" in note for note in lasso["notes"])
    results, matches = table(example, "basis", "is_case"), example.export("matches")
    controls = [row["patient_id"] for row in matches if row["is_case"] == "0"]
    assert len(set(controls)) == len(controls) > 2 * lasso["cases"]
    assert {results[each] for each in controls} == {("not_a_candidate", "0")}
    roster = {p.external_id: p.columns for p in example.study.patients.all()}
    cases = {
        row["matched_set"]: roster[row["patient_id"]] for row in matches if row["is_case"] == "1"
    }
    for row in matches:
        own, case = roster[row["patient_id"]], cases[row["matched_set"]]
        assert (own["sex"], own["race"]) == (case["sex"], case["race"])
        assert abs(int(own["age"]) - int(case["age"])) <= 10
    report = write_report(outcome=outcome, by=None)
    assert "Balance before and after matching" in report
    assert not re.search(r"Referred|S\d{5}\b", re.sub(r"base64,\S+", "", report))
    admin = example.member("root", "admin")
    json.dumps(
        admin.api.get("/api/v1/studies/cohorts/outcomes/aneurysm/phenotype/").json(),
        allow_nan=False,
    )

    job = start_study_from(outcome=outcome, slug="next", name="Next", by=admin.user)
    example.study = Study.objects.get(slug="next")
    example.finish(job)
    assert Counter(p.columns["is_case"] for p in example.study.patients.all()) == Counter(
        row["is_case"] for row in matches
    )


def test_codes_match_by_prefix_with_or_without_dots_within_their_system():
    trial = study(codes={"bleed": "ICD-9-CM: 431, 437.3"}, criteria="case: bleed")
    trial.roster("plain", "dotted", "longer", "procedure", "other")
    rows = [
        ["plain", day(3), "icd9cm", "4373"],
        ["dotted", day(2), "ICD-9-CM", "437.3"],
        ["longer", day(1), "ICD-9-CM", "431.1"],
        ["procedure", day(1), "ICD-9-PCS", "43.11"],
        ["other", day(1), "ICD-9-CM", "143.1"],
    ]
    trial.load("codes", [CODES, *rows])
    run(trial, "criteria")
    found = {name: onset for name, (onset,) in table(trial, "onset_date").items() if onset}
    assert found == {"plain": day(3), "dotted": day(2), "longer": day(1)}
    trial.change(phenotype={"codes": {"bleed": "ICD9: 431"}})
    with pytest.raises(Refusal, match="The systems are: ICD-9-CM, ICD-9-PCS, icd9cm"):
        run(trial, "candidates")


def test_only_asserted_mentions_count_and_an_unreadable_note_is_never_a_no():
    trial = study(mentions={"asthma": "asthma"}, criteria="case: asthma")
    texts = {
        "has": "History of asthma.",
        "not": "No asthma.",
        "kin": "Her mother has asthma.",
        "scan": "",
    }
    rows = [[name, day(1), text, "" if text else "a scan"] for name, text in texts.items()]
    trial.load("notes", [["patient_id", "note_date", "text", "unreadable"], *rows])
    run(trial, "criteria")
    assert table(trial, "is_case") == {"has": ("1",), "not": ("0",), "kin": ("0",), "scan": ("",)}


def test_a_denied_word_does_not_rule_out_a_mention_whatever_else_the_note_holds():
    mentions = {"it": "aneurysm NOT aortic", "other": "cough"}
    trial = study(mentions=mentions, criteria="case: it")
    seen = "An aneurysm of the brain. No aortic disease."
    trial.notes(
        ("alone", 1, seen),
        ("beside", 1, f"{seen}\n\nCough."),
        ("aortic", 1, "An aortic aneurysm."),
    )
    run(trial, "criteria")
    assert table(trial, "is_case") == {"alone": ("1",), "beside": ("1",), "aortic": ("0",)}


def test_controls_have_no_related_mention_and_without_notes_need_attesting():
    settings = {
        "mentions": {"it": "aneurysm", "sure": "saccular"},
        "candidates": ["it"],
        "criteria": "case: sure",
    }
    trial = study(**settings)
    names = ["case", "rejected", "negated", "clear", "attested", "silent"]
    trial.load(
        "roster", [["patient_id", "ok"], *([name, int(name == "attested")] for name in names)]
    )
    texts = ["Saccular aneurysm.", "An aneurysm.", "No aneurysm.", "Well."]
    trial.notes(*((name, 1, text) for name, text in zip(names, texts, strict=False)))
    run(trial, "criteria")
    for more, controls in (({}, {"clear"}), ({"attested": "ok"}, {"clear", "attested"})):
        trial.change(phenotype=settings | more)
        if more:
            with pytest.raises(Refusal, match="Match the controls again"):
                trial.export("matches")
        assert "Cases with fewer than 10: 1." in run(trial, "match")
        assert {row["patient_id"] for row in trial.export("matches")} == {"case", *controls}
    trial.notes(("clear", 2, "Saccular aneurysm."))
    for stale in (
        lambda: run(trial, "match"),
        lambda: trial.export("phenotypes"),
        lambda: trial.export("matches"),
        lambda: draw_any_sample(outcome=trial.outcome, purpose="labels", size=1, seed=1, by=None),
    ):
        with pytest.raises(Refusal, match=r"Find the (cases|candidates) again"):
            stale()


def test_a_partial_record_is_never_a_no_nor_a_case_by_what_it_lacks():
    settings = {"mentions": {"a": "asthma", "cf": "fibrosis"}, "criteria": "case: a"}
    trial = Trial(window_start=0, window_end=30, phenotype=settings)
    starts = {"late": 90, "early": 90, "none": 0, "scan": 0, "well": 0}
    trial.load("roster", [["patient_id", "index_date"], *([p, day(n)] for p, n in starts.items())])
    rows = [["late", 91, "Well."], ["early", 91, "Asthma."], ["scan", 1, "Asthma."]]
    rows = [[p, day(n), text, ""] for p, n, text in [*rows, ["well", 1, "Well."]]]
    rows.append(["scan", day(2), "", "a scan"])
    trial.load("notes", [["patient_id", "note_date", "text", "unreadable"], *rows])
    Study.objects.update(data_through=day(100))
    trial.study.refresh_from_db()
    run(trial, "criteria")
    known = {"late": ("unfinished", ""), "none": ("no_records", ""), "well": ("not_a_case", "0")}
    assert table(trial, "basis", "is_case") == known | dict.fromkeys(
        ("early", "scan"), ("case", "1")
    )
    trial.change(phenotype=settings | {"criteria": "case: all of (a, not cf)"})
    run(trial, "criteria")
    undone = {"early": ("unfinished", ""), "scan": ("unreadable", "")}
    assert table(trial, "basis", "is_case") == known | undone


def test_a_category_that_is_left_out_is_no_label_and_no_control():
    trial = study(mentions={"it": "asthma"}, criteria="case: it")
    trial.notes(("case", 1, "Asthma."), ("vague", 1, "Wheezes."), ("well", 1, "Well."))
    run(trial, "criteria")
    sample = draw_any_sample(
        outcome=trial.outcome, purpose="labels", size=3, seed=1, readers=1, by=None
    )
    reader = trial.member("ann").user
    said = {"case": "definite", "vague": "unknown", "well": "none"}
    for _ in said:
        lease = take_chart(outcome=sample.outcome, by=reader)
        label_patient(lease=lease, category=said[lease.patient.external_id], onset="")
    assert sorted(each.is_case for each in patient_labels(trial.outcome).values()) == [False, True]
    for method in ("criteria", "match"):
        run(trial, method)
    assert {row["patient_id"] for row in trial.export("matches")} == {"case", "well"}


@pytest.mark.parametrize(("readers", "category"), [(2, "definite"), (1, "unknown")])
def test_a_control_who_is_doubted_after_matching_is_used_nowhere(readers, category):
    trial = study(mentions={"it": "asthma"}, criteria="case: it")
    trial.notes(("case", 1, "Asthma."), ("vague", 1, "Wheezes."), ("well", 1, "Well."))
    for method in ("criteria", "match"):
        run(trial, method)
    vague = Stratum("Candidates", [trial.study.patients.get(external_id="vague").pk])
    trial.draw("labels", 1, among=vague, readers=readers)
    lease = take_chart(outcome=trial.outcome, by=trial.member("ann").user)
    label_patient(lease=lease, category=category, onset="")
    for use in (
        lambda: trial.export("matches"),
        lambda: start_study_from(outcome=trial.outcome, slug="next", name="Next", by=None),
    ):
        with pytest.raises(Refusal, match="a control of 'Goals' in doubt"):
            use()
    report = write_report(outcome=trial.outcome, by=None)
    assert "Match the controls again" in report
    assert "matched control" not in report
    run(trial, "match")
    assert [row["patient_id"] for row in trial.export("matches")] == ["case", "well"]


def test_an_admin_discards_a_stale_cohort_that_blocks_the_lock():
    trial = study(mentions={"it": "asthma"}, criteria="case: it")
    trial.notes(("p", 1, "Asthma."))
    run(trial, "criteria")
    trial.change(phenotype={})
    with pytest.raises(Refusal, match=r"of 'Goals' have changed.*discard"):
        lock_study(study=trial.study, by=None)
    page, form = "/studies/trial/outcomes/goc/cohort/", {"discard": ""}
    assert trial.member("cara", "coordinator").browser.post(page, form).status_code == 403
    trial.member("ada", "admin").browser.post(page, form)
    [entry] = [row for row in trial.export("audit") if row["action"] == "cohorts.discarded"]
    assert entry["user"] == "ada"
    lock_study(study=trial.study, by=None)
    assert trial.export("phenotypes") == []


def test_the_command_discards_a_cohort_unless_it_is_locked_or_being_worked_on():
    trial = study(mentions={"it": "asthma"}, criteria="case: it")
    trial.notes(("p", 1, "Asthma."))

    def discard(*more):
        done = CliRunner().invoke(phenotype_command, ["trial", "--discard", *more])
        return done.output or str(done.exception)

    assert "no cohort" in discard()
    job = start_phenotyping(outcome=trial.outcome, method="criteria", by=None)
    assert "is running" in discard()
    trial.finish(job)
    assert "either --method or --discard" in discard("--method", "tree")
    lock_study(study=trial.study, by=None)
    assert "locked" in discard()
    unlock_study(study=trial.study, reason="Only a try", by=None)
    assert "Discarded" in discard()
    assert not trial.outcome.cohorts.exists()


@pytest.mark.parametrize(("value", "other"), [("none", "daily"), ("1_2", "12")])
def test_a_blank_matches_nothing_and_a_value_only_itself(value, other):
    trial = study(mentions={"it": "asthma"}, criteria="case: it", exact=["smoke"])
    smoke = {"case1": value, "case2": "", "blank": "", "same": value, "other": other}
    trial.load("roster", [["patient_id", "smoke"], *map(list, smoke.items())])
    trial.notes(*((name, 1, "Asthma." if "case" in name else "Well.") for name in smoke))
    for method in ("criteria", "match"):
        run(trial, method)
    assert [row["patient_id"] for row in trial.export("matches")] == ["case1", "same", "case2"]


def test_a_closing_x_means_any_digit_and_a_prefix_that_nobody_has_is_named():
    trial = study(codes={"it": "ICD-9: 493.x, 999"}, criteria="case: it")
    trial.roster("p")
    trial.load("codes", [CODES, ["p", day(1), "ICD-9", "493.90"]])
    assert "starts with: 999." in run(trial, "criteria")
    assert table(trial, "is_case") == {"p": ("1",)}
    with pytest.raises(ValidationError, match="Write the codes"):
        trial.change(phenotype={"codes": {"it": "ICD-9: 430 431"}})


@pytest.mark.parametrize("cells", [("1,200", "3"), ("1.200", "1,5"), ("1.200", "3")])
def test_a_mark_that_could_be_for_thousands_is_refused(trial, cells):
    with pytest.raises(Refusal, match=r"row 2, the .* thousands or decimals"):
        trial.load("features", [["patient_id", "a"], *zip("pq", cells, strict=True)])
    trial.load("features", [["patient_id", "a"], ["p", "1.200"], ["q", "0.5"]])


def test_two_reviewers_label_patients_and_a_fresh_sample_confirms_the_cases():
    trial = study(mentions={"it": "asthma"}, criteria="case: it")
    trial.notes(*((f"p{n}", 60, "asthma" if n < 8 else "well") for n in range(10)))
    run(trial, "criteria")
    sample = draw_any_sample(outcome=trial.outcome, purpose="labels", size=3, seed=1, by=None)
    ann, bob, cara = (trial.member(name).user for name in ("ann", "bob", "cara"))

    def label(user, *answers, decides=False):
        for category, onset in answers:
            lease = take_chart(outcome=trial.outcome, by=user, decides=decides)
            label_patient(lease=lease, category=category, onset=onset)
        assert take_chart(outcome=trial.outcome, by=user, decides=decides) == "done"

    label(ann, ("definite", day(9)), ("definite", day(0)), ("possible", day(1)))
    label(bob, ("definite", day(5)), ("definite", day(50)), ("none", ""))
    assert [str(each.onset) for each in patient_labels(trial.outcome).values()] == [day(5)]
    label(cara, ("definite", day(50)), ("possible", ""), decides=True)
    assert [each.is_case for each in patient_labels(trial.outcome).values()] == [True, True, False]
    assert findings(trial.outcome)["kappa"].value == pytest.approx(0.4)

    run(trial, "criteria")
    fresh = draw_any_sample(
        outcome=trial.outcome, purpose="confirmation", size=4, seed=2, readers=1, by=None
    )
    assert not fresh.members.filter(patient__sampled__sample=sample)
    label(ann, *[("definite", "")] * 3, ("unknown", ""))
    assert findings(trial.outcome)["confirmations"][0]["ppv"].value == 0.75
    assert len(patient_labels(trial.outcome)) == 3


def counts(patients):
    rng = random.Random(0)
    rows = [
        [n, n % 2 if n < 60 else "", rng.randint(0, 3) + 3 * (n % 2), rng.randint(0, 4), 7]
        for n in range(patients)
    ]
    return [["patient_id", "label", "main_ICD", "NLP1", "constant"], *rows]


def test_a_table_of_counts_is_enough_and_its_label_column_is_no_feature():
    trial = Trial(terms=[], window_start=None, window_end=None)
    assert "Not taken as features: label." in trial.load("features", counts(200))
    with pytest.raises(Refusal, match="10"):
        run(trial, "lasso")
    assert "Patients with no label, left out: 140" in trial.load("labels", counts(200))
    trial.notes(("no counts", 1, "Well."))
    run(trial, "lasso")
    assert findings(trial.outcome)["runs"][0]["coefficients"][0][0] == "main_icd"
    found = table(trial, "is_case", "basis")
    assert found.pop("no counts") == ("", "no_features")
    assert sum(int(is_case) == int(name) % 2 for name, (is_case, _) in found.items()) > 160
    for source in trial.study.imports.exclude(kind="notes").order_by("-id"):
        trial.finish(start_withdrawal(source=source, by=None))
    assert [patient.external_id for patient in trial.study.patients.all()] == ["no counts"]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("-1", "0 or more"),
        ("x", "0 or more"),
        ("inf", "0 or more"),
    ],
)
def test_a_bad_count_names_its_row_and_column(trial, cell, message):
    with pytest.raises(Refusal, match=rf"Row 3, column 'b': .*{message}"):
        trial.load("features", [["patient_id", "a", "b"], ["p", "", "1,5"], ["q", 1, cell]])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mention": {}}, "Unknown key 'mention'"),
        ({"codes": {"a": "430"}}, "like this: ICD-9-CM"),
        ({"criteria": "x: y"}, "Criteria: Line 1"),
        ({"cases": ["sure"]}, "some of the categories"),
        ({"near": {"age": "5"}}, "right kind"),
    ],
)
def test_a_mistake_in_the_settings_is_named(settings, message):
    with pytest.raises(ValidationError, match=message):
        study(**settings)


def test_saving_the_settings_as_they_are_shown_changes_nothing(trial):
    trial.study, outcomes = apply_study_file(path=EXAMPLE / "study.toml", by=None)[0], {}
    browser = trial.member("ada", "admin").browser
    for outcome in trial.study.outcomes.all():
        address = f"/studies/cohorts/outcomes/{outcome.key}/cohort/settings/"
        shown = {field.name: field.value() for field in browser.get(address).context["form"]}
        saved = browser.post(address, shown)
        assert saved.status_code == 302, saved.context["form"].errors
        assert browser.get(saved.url).status_code == 200
        outcomes[outcome.key] = outcome.phenotype
    assert dict(trial.study.outcomes.values_list("key", "phenotype")) == outcomes


def test_a_sample_from_an_import_refuses_the_options_of_a_draw(trial):
    trial.roster("p")
    trial.notes(("p", 1, "Well."))
    trial.load("labels", [["patient_id", "label"], ["p", 0]])
    words = ["trial", "--from-import", str(trial.study.imports.latest("id").job_id)]
    done = CliRunner().invoke(sample_command, [*words, "--purpose", "audit", "--readers", "2"])
    assert "Leave out --purpose audit, --readers." in str(done.exception)
    assert CliRunner().invoke(sample_command, [*words, "--purpose", "validation"]).exit_code == 0
    assert trial.outcome.samples.get().purpose == "validation"
