import pytest

from analysis.stats.audit import Stratum, missed_events, real_sensitivity, suggested_size

pytestmark = pytest.mark.filterwarnings("error")
methods = pytest.mark.parametrize("method", ["jeffreys", "exact"])


def test_what_was_not_audited_or_not_found_cannot_be_estimated():
    assert missed_events([]).value is None
    assert "no audited" in real_sensitivity(9, [Stratum(50, 5, 1), Stratum(50, 0, 0)]).reason
    assert "found an event" in real_sensitivity(0, [Stratum(50, 5, 0)]).reason


@methods
def test_reading_every_chart_leaves_no_doubt(method):
    got = real_sensitivity(27, [Stratum(40, 40, 3), Stratum(0, 0, 0)], method)
    assert [got.value, got.low, got.high, got.se] == [0.9, 0.9, 0.9, 0]


@methods
@pytest.mark.parametrize("stratum", [Stratum(90, 1, 0), Stratum(90, 1, 1), Stratum(900, 9, 9)])
def test_a_tiny_audit_gives_a_wide_interval_within_what_is_possible(stratum, method):
    got = missed_events([stratum], method)
    assert stratum.missed <= got.low <= got.value <= got.high <= stratum.size
    assert got.high - got.low > stratum.size / 5


@pytest.mark.parametrize(("pool", "confirmed"), [(1700, 812), (100_000, 9000), (300, 90)])
def test_the_suggested_size_gives_about_the_margin(pool, confirmed):
    size = suggested_size(pool, confirmed)
    got = real_sensitivity(confirmed, [Stratum(pool, size, round(size * confirmed / 9 / pool))])
    assert (got.high - got.low) / 2 == pytest.approx(0.05, abs=0.007)


def test_the_suggested_size_is_never_more_than_the_pool():
    assert [suggested_size(0, 5), suggested_size(1, 5), suggested_size(40, 0)] == [0, 1, 40]
    assert suggested_size(40, 20, margin=0) == 40
    assert 10 < suggested_size(1700, 812, expected_sensitivity=1) < suggested_size(1700, 812)
