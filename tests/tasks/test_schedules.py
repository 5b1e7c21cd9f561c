import math

import pytest

from plant3d.tasks.schedules import decay_factor


def test_the_rate_warms_up_holds_and_falls_to_nothing():
    assert [decay_factor(step, 2000) for step in (0, 49, 600, 1300, 2000)] == pytest.approx(
        [0.02, 1, 1, 0.5, 0]
    )


def test_a_second_cycle_leaves_the_first_as_it_was():
    assert all(decay_factor(step, 3000, cycle=2000) == decay_factor(step, 2000) for step in range(2000))
    assert [decay_factor(step, 3000, cycle=2000) for step in (2000, 2100, 2650)] == pytest.approx(
        [0.02, 1, 0.5]
    )


def test_time_can_set_the_pace():
    assert [decay_factor(3, math.inf, time_share=s) for s in (0.05, 0.65, 1.1)] == pytest.approx([1, 0.5, 0])
