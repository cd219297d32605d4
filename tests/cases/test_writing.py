import csv
import re

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from cpnbuild import CpnError, Scale
from cpnbuild.cases import read_cases, write_cases, write_csv

AWKWARD = [">=39", "-", "+", "=x", "'=x", "NA", "None", "1.0", "1", "1,234", "1.234", "-1", "?", "a;=b", '"', "a\nb"]


@given(states=st.lists(st.text("=+-@'\";,\t 1.aA?", min_size=1, max_size=4).filter(str.strip), min_size=2, unique=True))
@example(states=AWKWARD)
def test_states_come_back(states, network_of, tmp_path_factory):
    network, path = network_of("=sign", states), tmp_path_factory.mktemp("cases") / "cases.csv"
    write_cases(path, network, [*({"=sign": state} for state in states), {}])
    assert read_cases(path, network).states[:, 0].tolist() == [*range(len(states)), -1]


def test_measurements_come_back(clinic, patients, tmp_path):
    given = [{"cv": 0.1 + 0.2, "count": -1.234, "height": 181.0}, {}, {"fever": "present", "cv": "fast"}]
    write_cases(tmp_path / "cases.csv", clinic, given)
    assert patients(tmp_path / "cases.csv") == given


def test_a_measurement_is_not_taken_for_a_state_of_the_same_name(network_of, patients, tmp_path):
    network, given = network_of("x", ["1.0", "2.0"], scale=Scale((5,))), [{"x": 2.0}, {"x": "2.0"}]
    write_cases(tmp_path / "cases.csv", network, given)
    assert patients(tmp_path / "cases.csv", network) == given


def test_text_is_never_a_formula_and_numbers_stay_numbers(tmp_path):
    path = tmp_path / "out.csv"
    write_csv(path, ["=a"], [["+b", " @c", "\t=d", "\r=e", "f;=g", "-1+1"], [-1, np.float64(-0.1), None, np.nan]])
    *texts, numbers = csv.reader(path.read_text().splitlines(keepends=True))
    assert not any(re.search(r"(^|;)\s*[-=+@]", cell) for row in texts for cell in row)
    assert numbers == ["-1", "-0.1", "", ""]


def test_a_mistake_leaves_the_old_file(clinic, write):
    path = write("old", "cases.csv")
    with pytest.raises(CpnError, match=r"no state named hot.*\n   in patient 2"):
        write_cases(path, clinic, [{"fever": "absent"}, {"fever": "hot"}])
    assert path.read_text() == "old"
