import re
from datetime import date, timedelta

import pytest
from dateutil.relativedelta import relativedelta
from hypothesis import given, settings
from hypothesis import strategies as st

from screening.criteria.evaluating import Evidence, Met, evaluate
from screening.criteria.parsing import parse

FEATURES = ["a", "b", "c"]
SPANS = [(0, "days"), (1, "days"), (4, "weeks"), (1, "months"), (1, "years"), (3, "years")]
ANCHORS = [date(2019, 1, 31), date(2020, 1, 30), date(2020, 2, 29), date(2020, 12, 31)]


def later(day, span):
    return day + relativedelta(**{span[1]: span[0]})


def reference(tree, evidence, whole):
    """The days on which it holds, with None for timeless. Each `not` is judged on `whole`."""
    match tree:
        case str():
            return {piece.day for piece in evidence if piece.feature == tree}
        case ("not", part):
            return set() if reference(part, whole, whole) else {None}
        case ("count", count, parts):
            held = [reference(part, evidence, whole) for part in parts]

            def so_far(day):
                return sum(None in h or any(day and d <= day for d in h) for h in held)

            return {day for day in set().union(*held) if so_far(day) >= count}
        case ("same", scope, part):

            def beside(one, pieces):
                note = [piece for piece in pieces if piece.note == one.note]
                return [piece for piece in note if scope == "note" or piece.section == one.section]

            return {
                one.day
                for one in evidence
                if one.note is not None
                and reference(part, beside(one, evidence), beside(one, whole)) - {None}
            }
        case ("again", least, most, part):
            days = reference(part, evidence, whole) - {None}
            return {
                second
                for first in days
                for second in days
                if first < second and later(first, least) <= second <= later(first, most)
            }


def printed(tree, names):
    def tight(part):
        return f"({printed(part, names)})" if part[0] == "not" else printed(part, names)

    match names.get(tree, tree):
        case str() as name:
            return name
        case ("not", part):
            return f"not {printed(part, names)}"
        case ("count", count, parts):
            head = {1: "any", len(parts): "ALL"}.get(count, f"at least {count}")
            return f"{head} of ({', '.join(printed(part, names) for part in parts)} # (\n)"
        case ("same", scope, part):
            return f"{tight(part)} in the same {scope}"
        case ("again", (n, unit), (m, other), part):
            return f"{tight(part)} again between {n} {unit} and {m} {other[:-1]} later"


def some_tree(random, depth, *, dated=False, one_day=False):
    def part(**changes):
        return some_tree(random, depth - 1, **{"dated": dated, "one_day": one_day, **changes})

    kinds = ["name", "count", "count", "same"] + ["not"] * (not dated) + ["again"] * (not one_day)
    match random.choice(kinds) if depth else "name":
        case "name":
            return random.choice(FEATURES)
        case "not":
            return "not", part()
        case "count":
            parts = (part(), *(part(dated=False) for _ in range(random.randint(1, 2))))
            return "count", random.randint(1, len(parts)), parts
        case "same":
            return "same", random.choice(["note", "section"]), part(dated=True, one_day=True)
    return "again", *some_spans(random), part(dated=True)


def some_spans(random):
    most = random.randint(1, len(SPANS) - 1)
    return random.choice(SPANS[: most + 1]), SPANS[most]


def some_chart(random, spans=SPANS):
    days = [random.choice(ANCHORS)]
    for _ in range(random.randint(0, 4)):
        bound = later(random.choice(days), random.choice(spans))
        days.append(bound + timedelta(random.randint(-1, 1)))
    chart = []
    for start in range(random.randint(0, 12)):
        note = random.randrange(len(days))
        where = random.choice([(note, 0), (note, 0), (note, 1), (note, None), (None, None)])
        chart.append(Evidence(random.choice(FEATURES), days[note], *where, start, start + 1))
    return chart


def check(trees, charts):
    names, lines = {}, []
    for number, tree in enumerate(trees):
        lines.append(f"d{number}: {printed(tree, names)}")
        names[tree] = f"D{number}"
    criteria = parse("\n".join(lines), FEATURES)
    for chart in charts:
        for tree, met in zip(trees, evaluate(criteria, chart).values(), strict=True):
            days, shown = reference(tree, chart, chart), set(met.evidence)
            assert (met.is_met, met.day) == (bool(days), min(days - {None}, default=None))
            assert [piece.day for piece in met.evidence] == sorted(piece.day for piece in shown)
            assert shown <= set(chart)
            assert not met.is_met or met.day in reference(tree, shown, chart)
            if met.is_met and str(tree).count("not'") <= 1:
                assert reference(tree, shown, shown)
            for piece in shown:
                assert met.day and met.day not in reference(tree, shown - {piece}, chart)


@settings(max_examples=300)
@given(st.randoms(use_true_random=True))
def test_status_and_date_agree_with_the_reference_on_evidence_that_is_just_enough(random):
    first, second = some_tree(random, 3, dated=True), some_tree(random, 3)
    rule = ("count", random.randint(1, 3), (first, second, ("again", *some_spans(random), first)))
    check([first, second, rule], [some_chart(random) for _ in range(5)])


@settings(max_examples=150)
@given(st.randoms(use_true_random=True))
def test_again_agrees_with_the_reference_on_and_beside_its_bounds(random):
    spans = some_spans(random)
    trees = [("again", *spans, part) for part in ("a", ("count", 1, tuple(FEATURES)))]
    check(trees, [some_chart(random, spans) for _ in range(5)])


@settings(max_examples=300)
@given(st.randoms(use_true_random=True), st.text(max_size=4))
def test_any_text_gives_criteria_or_a_refusal_with_its_line(random, noise):
    words = re.findall(r"\w+|\W", f"x: {printed(some_tree(random, 3), {})}")
    at = random.randrange(len(words))
    words[at : at + random.choice([0, 1, 99])] = random.choice([noise, "", *words])
    for text in (noise, "".join(words)):
        try:
            criteria = parse(text, FEATURES)
        except ValueError as error:
            assert re.match(r"Line \d+: ", str(error))
        else:
            assert tuple(evaluate(criteria, some_chart(random))) == criteria.names


def code(feature, day):
    return Evidence(feature, day, None, None, 0, 0)


def rule(expression, *evidence):
    return evaluate(parse(f"x: {expression}", FEATURES), evidence)["x"]


def test_asthma_dates_from_the_second_episode_unless_it_is_excluded():
    criteria = parse(
        "# Probable asthma\r\nEpisode: all of (cough, wheeze) in the same section # both\r\n\r\n"
        "asthma: all of (episode again between 4 weeks and 3 years later,\n  not cf)",
        ["cough", "Wheeze", "cf", "unused"],
    )
    assert criteria.names == ("episode", "asthma")
    assert criteria.texts["episode"] == "all of (cough, wheeze) in the same section"
    assert criteria.features == {"cough", "Wheeze", "cf"}
    chart = [
        Evidence(feature, date(2020, 1, day), day, 0, start, start + 5)
        for day in (1, 28, 29)
        for start, feature in enumerate(["cough", "Wheeze"])
    ]
    shown = (*chart[:2], *chart[4:])
    assert evaluate(criteria, reversed(chart))["asthma"] == Met(True, date(2020, 1, 29), shown)
    assert not evaluate(criteria, [*chart, code("cf", date(2030, 1, 1))])["asthma"].is_met


def test_not_never_sets_or_delays_the_date():
    a, b = code("a", date(2020, 1, 1)), code("b", date(2021, 1, 1))
    assert rule("not c", a) == rule("not not a", a) == Met(True, None, ())
    assert rule("all of (a, any of (b, not c))", a, b) == Met(True, a.day, (a,))


def test_a_word_of_the_language_may_name_a_feature():
    assert parse("any: all of (all, note) in the same note", ["all", "note"]).names == ("any",)


def test_spans_may_pass_the_last_date():
    chart = code("a", date.max - timedelta(1)), code("a", date.max)
    assert rule("a again between 1 day and 200 years later", *chart).day == date.max
    assert not rule("a again between 1 month and 9999 weeks later", *chart).is_met


def test_a_long_chain_of_reused_definitions_does_not_blow_up():
    lines = [f"d{n + 1}: all of (d{n}, d{n}) in the same note" for n in range(400)]
    piece = Evidence("d0", date.min, 1, 0, 0, 1)
    assert evaluate(parse("\n".join(lines), ["d0"]), [piece])["d400"].evidence == (piece,)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("# nothing", "Line 1: Write a definition"),
        ("x: a\ny: any of (a,\n wheez)", 'Line 3: .*did you mean "wheeze".*▶wheez'),
        ("x: x", "No feature or earlier definition"),
        ("x: a\nX: b", "Line 2: An earlier definition has this name"),
        ("a: b", "A feature has this name"),
        ("2x: a", "starts with a letter"),
        ("a", "name and a colon"),
        ("x: a and b", "To join parts.*a ▶and b"),
        ("x: at least 3 of (a, b)", "from 1 to 2"),
        ("x: any of (a, b\ny: a)", "Line 1: This bracket is not closed"),
        ("x: a)", "never opened"),
        ("x: a again between 1 year and 4 weeks later", "shorter time first"),
        ("x: a again between 0 days and 0 days later", "at least 1 day"),
        ("x: a again between 1 day and 201 years later", "200 years at most"),
        ("x: not a\ny: x again between 1 day and 2 days later", "Line 2: .*has no date"),
        ("x: (not a) in the same note", "has no date"),
        ("x: a again between 1 day and 2 days later in the same note", "A note has one day"),
        pytest.param(f"x: at least {'9' * 5000} of (a)", "from 1 to 1", id="digits"),
        pytest.param(f"x: {'(' * 21}a{')' * 21}", "20 deep", id="deep"),
        pytest.param("x: a" + " " * 20_000, "20,000 characters", id="long"),
    ],
)
def test_a_mistake_is_refused_with_what_to_do(text, complaint):
    with pytest.raises(ValueError, match=complaint):
        parse(text, [*FEATURES, "wheeze"])
