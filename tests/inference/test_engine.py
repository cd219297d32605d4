import math
import subprocess
import sys

import pytest

from cpnbuild.errors import CpnError, ImpossibleFindings
from cpnbuild.inference import Engine, plan
from cpnbuild.network import Correction, Network, Scale, Variable
from cpnbuild.tables import Tabular

STATES = ("absent", "present")
FLU = Variable("flu", STATES, (), Tabular([0.75, 0.25]))
FEVER = Variable("fever", STATES, ("flu",), Tabular([[0.75, 0.25], [0.25, 0.75]]), synonyms=("pyrexia",))


@pytest.fixture
def engine():
    return Engine(Network([FLU, FEVER]))


def test_an_answer_is_a_labelled_mapping_that_outlives_later_calls(engine):
    result = engine.posterior({"Pyrexia": True})
    engine.posterior({"fever": "absent"})
    assert result == {"flu": {"absent": 0.5, "present": 0.5}, "fever": {"absent": 0, "present": 1}}
    assert repr(result) == "{'flu': {'absent': 0.5, 'present': 0.5},\n 'fever': {'absent': 0, 'present': 1}}"
    assert (result.log_evidence, result.exact, result.error) == (pytest.approx(math.log(0.375)), True, 0)
    assert result.concatenated(("pyrexia", "flu")).tolist() == [0, 1, 0.5, 0.5]
    with pytest.raises(ValueError, match="read-only"):
        result.array("flu")[0] = 1


def test_what_an_answer_lacks_is_explained(engine):
    result = engine.posterior(targets=["flu"])
    assert "fever" not in result and result.get("fever") is None
    with pytest.raises(CpnError, match=r"^fever was not among the targets \(flu\); add it to them$"):
        result["fever"]
    with pytest.raises(CpnError, match="did you mean present"):
        result["flu"]["presnt"]
    with pytest.raises(CpnError, match="did you mean fever"):
        engine.posterior({"fevr": "present"})
    with pytest.raises(CpnError, match="not a measurement"):
        engine.posterior({"fever": 1})


def test_a_condition_is_corrected_for_a_trait_among_the_findings():
    height = Variable("height", ("short", "tall"), (), Tabular([0.5, 0.5]), scale=Scale((170,)))
    scale = Scale((50,), corrections=(Correction("height", 170, -0.01),))
    engine = Engine(Network([height, Variable("cv", ("slow", "fast"), (), Tabular([0.1, 0.9]), scale=scale)]))
    assert engine.given_each({}, [{"cv": 45}], [])[0] == pytest.approx([0.1])
    assert engine.given_each({"height": 190}, [{"cv": 45}], [])[0] == pytest.approx([0.9])


def test_a_network_of_one_constant():
    engine = Engine(Network([Variable("flu", STATES, (), Tabular([1, 0]))]))
    assert engine.posterior() == {"flu": {"absent": 1, "present": 0}}
    with pytest.raises(ImpossibleFindings, match="flu = present; correct or omit this finding"):
        engine.posterior({"flu": "present"})


def test_a_plan_prints_its_cost(engine):
    expected = "exact inference needs about 1 MB; its largest table has 4 cells, over flu and fever"
    assert str(plan(engine.network)) == expected


def test_numba_is_imported_late_and_only_real_compiling_is_announced(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    script = (
        "import sys, numpy, cpnbuild.inference; assert 'numba' not in sys.modules;"
        "from cpnbuild.inference import circuit, propagation;"
        "propagation._log(1.0); circuit._numbered(numpy.ones(1, bool))"
    )
    runs = [subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True) for _ in "12"]
    assert [run.stderr.count("Compiling") for run in runs] == [1, 0]
