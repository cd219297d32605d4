from bisect import bisect_right

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cpnbuild import CpnError
from cpnbuild.state_spaces import linear_grid, logarithmic_grid, midpoints, slowed_velocities


@pytest.mark.parametrize(("length", "normal", "expected"), [(270, 64, [64, 54, 46, 24]), (140, 60, [60, 45, 36, 15])])
def test_equation_2(length, normal, expected):
    assert [round(velocity) for velocity in slowed_velocities(length, normal)] == expected


@pytest.mark.parametrize("grid", [linear_grid, logarithmic_grid])
@given(low=st.floats(1, 50), width=st.floats(1, 100), step=st.floats(1.1, 9))
def test_a_grid_covers_its_range_with_no_value_to_spare(grid, low, width, step):
    values = grid(low, low + width, step)
    assert values[0] <= low + 1e-6 and values[-1] >= low + width - 1e-6
    assert values[1] > low and values[-2] < low + width


def test_grid_values_are_the_decimals_that_people_write():
    assert linear_grid(0.1, 0.4, 0.1) == [0.1, 0.2, 0.3, 0.4]


@given(st.floats(-5, 20))
def test_midpoints_give_the_nearest_value(number):
    values = [0, 1, 4, 10]
    chosen = values[bisect_right(midpoints(values), number)]
    assert abs(chosen - number) == pytest.approx(min(abs(value - number) for value in values))


@pytest.mark.parametrize("grid", [linear_grid, logarithmic_grid])
@pytest.mark.parametrize("arguments", [(5, 1, 2), (1, 5, 0), (1, 1e300, 2)])
def test_a_senseless_grid_is_refused(grid, arguments):
    with pytest.raises(CpnError):
        grid(*arguments)
