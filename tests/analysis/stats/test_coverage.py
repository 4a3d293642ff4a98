import pytest

from benchmarks.coverage import SETTINGS, coverage


@pytest.mark.parametrize("setting", SETTINGS)
def test_intervals_cover_about_as_often_as_stated(setting):
    held = {name: share for name, (share, _) in coverage(setting, runs=250).items()}
    # At 250 runs, 90% is over three standard errors below 95%.
    assert {
        name: share for name, share in held.items() if share < 0.9 and "not used" not in name
    } == {}
