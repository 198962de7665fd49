"""How often the drift statistics raise an alarm, on simulated checks of 1,000 pairs."""

import pytest

from tests.support.drifting import CHANGES, alarm_rate


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_nearly_always_raises_an_alarm_and_noise_hardly_ever(name):
    """The long form is benchmarks/drift.py."""
    rate = alarm_rate(checks=600, earlier=1, **CHANGES[name])
    if CHANGES[name]:
        assert rate >= 0.95
    else:
        assert rate <= 0.01
