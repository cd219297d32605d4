"""The simulator against a separate, plain implementation of the small benchmark, which listed all 32 hypotheses.

`0.326(2)` is that implementation's mean and standard error. Ours must be within 4 combined standard errors.
Where it gave no error, a share has the binomial one of its 2,000 realisations, and 7% that of its rounding.
Set CPNBUILD_REALISATIONS for a sharper check, and pass -s to see every number.
"""

import math
import os
import runpy
from pathlib import Path

import numpy as np
import pytest

import cpnbuild
from cpnbuild import Estimate, Strategy, estimate

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "paper_2018" / "realisations.py"))
Arm, Experiment, to_the_end = EXAMPLE["Arm"], EXAMPLE["Experiment"], EXAMPLE["to_the_end"]
COUNT = int(os.environ.get("CPNBUILD_REALISATIONS", "80"))
ML, DP, COST, JOINT = "greedy:lambda_p=0", "greedy", "greedy:lambda_c=0.1", "joint-information"
EXPECTED, PANEL = "greedy:expectation=yes", ":process=mixed,batch=8"


class Runs:
    """The summary of each arm, on realisations that all arms share."""

    def __init__(self):
        self.summaries, self.top_is_true = {}, {}

    def run(self, arms, **model):
        experiment, outcomes, tops = Experiment(arms, model), [], []
        for number in range(COUNT):
            work_ups = experiment.work_ups(number)
            outcomes.append({key: cpnbuild.measure(each) for key, each in work_ups.items()})
            tops.append({key: top_is_true(each) for key, each in work_ups.items()})
        for key in arms:
            self.summaries[key] = cpnbuild.Summary([each[key] for each in outcomes])
            self.top_is_true[key] = np.array([each[key] for each in tops])

    def __call__(self, *key):
        return self.summaries[key]


def top_is_true(work_up):
    return [work_up.truth[max(chances, key=chances.get)] for chances in (work_up.start, work_up.steps[-1].diseases)]


@pytest.fixture(scope="module")
def runs():
    keys = [(policy, "diags-1", start) for policy in ("random", DP, JOINT) for start in (2, 4, 6, 8)]
    keys += [(policy, "diags-1", 4) for policy in (ML, COST, EXPECTED)] + [(JOINT, "diags-2", 4)]
    keys += [(policy, "diags-2", start) for policy in ("random", ML, DP, COST) for start in (2, 3, 4, 6, 8)]
    eight = {
        (policy, noisy): Arm(Strategy(steps=8).varied(policy), 4, noisy)
        for policy in ("random", DP, "information", JOINT, DP + PANEL, "information" + PANEL)
        for noisy in (False, True)
    }
    made = Runs()
    made.run({key: to_the_end(*key) for key in keys} | eight | {("noisy",): Arm(Strategy("random", steps=16), 4, True)})
    made.run({("D1S1",): to_the_end(DP, "diags-1", 4)}, model="D1S1")
    return made


class Share(float):
    """A share of patients. Its error comes from the reference, since a small sample may hold no case at all."""


def share(flags):
    return Share(np.mean(flags)), len(flags)


def check(what, found, references):
    distances = []
    for ours, text in zip(found, references.split(), strict=True):
        mean, _, digits = text.rstrip(")").partition("(")
        reference = Estimate(float(mean), int(digits) / 10 ** len(mean.partition(".")[2]))
        if isinstance(ours[0], Share):
            pooled = (ours[0] + reference.mean) / 2
            ours = Estimate(ours[0], math.sqrt(pooled * (1 - pooled) / ours[1]))
        distances.append((ours.mean - reference.mean) / math.hypot(ours.error, reference.error))
        print(f"{what:58} {ours.mean:7.3f} ± {ours.error:.3f}  against {text:11} {distances[-1]:+.1f} errors")
    assert np.abs(distances).max() <= 4, what


def overlap(summary, step):
    return summary.curves["overlap"].at(step)


def all_right(summary):
    return share([outcome.all_right[8] for outcome in summary.outcomes])


def test_the_start_and_the_end(runs):
    starts = [overlap(runs(DP, "diags-1", start), 0) for start in (2, 4, 6, 8)]
    check("DL(0) from 2, 4, 6, 8", starts, "0.043(1) 0.094(2) 0.167(2) 0.254(2)")
    ends = [runs(DP, "diags-1", 4), runs("noisy"), runs("D1S1")]
    check("DL(T): exact signs, noisy signs, D1S1", [overlap(each, -1) for each in ends], "0.488(1) 0.232(4) 0.027(4)")


@pytest.mark.parametrize(
    ("policy", "references"),
    [
        ("random", "0.254(2) 7.49(5) 0.002(1) 4.01(2) 0.933(6)"),
        (ML, "0.247(2) 7.33(5) 0.021(3) 3.99(2) 0.891(7)"),
        (DP, "0.326(2) 5.59(3) 0.013(3) 3.99(2) 0.930(6)"),
        (COST, "0.300(2) 6.45(4) 0.007(2) 2.32(2) 0.934(6)"),
        (EXPECTED, "0.287(1) 8.43(6) 0.017(3) 4.00(2) 0.944(5)"),
        (JOINT, "0.328(1) 6.04(3) 0.002(1) 4.00(2) 0.988(2)"),
    ],
)
def test_real_results_from_four_signs(runs, policy, references):
    each = runs(policy, "diags-1", 4)
    wrong = share([outcome.first_wrong is not None for outcome in each.outcomes])
    found = [overlap(each, 4), each.first_right, wrong, each.curves["cost"].at(8), all_right(each)]
    check(f"{policy}: DL(4), T_R, wrong, cost, all right", found, references)


@pytest.mark.parametrize(
    ("policy", "references"),
    [("random", "9.49(5) 5.49(5) 3.54(5)"), (DP, "7.41(4) 3.88(3) 2.39(3)"), (JOINT, "7.84(3) 4.28(3) 2.67(3)")],
)
def test_first_right_call_from_other_starts(runs, policy, references):
    check(f"{policy}: T_R from 2, 6, 8", [runs(policy, "diags-1", n).first_right for n in (2, 6, 8)], references)


@pytest.mark.parametrize(
    ("policy", "curve", "step", "references"),
    [
        ("random", "advantage", -1, "-0.036(11) 0.016(12) 0.127(14) 0.435(14) 0.692(12)"),
        (ML, "advantage", -1, "-0.048(13) 0.004(14) 0.170(15) 0.527(13) 0.734(11)"),
        (DP, "advantage", -1, "-0.073(15) -0.001(15) 0.181(15) 0.547(14) 0.775(10)"),
        (COST, "advantage", -1, "-0.049(15) 0.013(15) 0.181(15) 0.534(14) 0.768(10)"),
        (ML, "overlap", 4, "0.047(2) 0.084(3) 0.141(3) 0.265(4) 0.359(3)"),
        (DP, "overlap", 4, "0.052(3) 0.100(4) 0.162(5) 0.311(4) 0.404(3)"),
        (COST, "overlap", 4, "0.053(3) 0.097(4) 0.153(4) 0.291(4) 0.384(3)"),
    ],
)
def test_projections(runs, policy, curve, step, references):
    found = [runs(policy, "diags-2", start).curves[curve].at(step) for start in (2, 3, 4, 6, 8)]
    check(f"{policy}: Diags-II {curve} from 2, 3, 4, 6, 8", found, references)


def test_a_projection_adds_no_evidence(runs):
    first, last = np.transpose([runs.top_is_true[DP, "diags-2", start] for start in (2, 3, 4, 6, 8)], (2, 0, 1))
    check("top disease is true at t = 0", map(share, first), "0.710(10) 0.780(9) 0.850(8) 0.940(5) 0.980(3)")
    check("top disease is true at t = T", map(share, last), "0.480(11) 0.550(11) 0.660(11) 0.850(8) 0.950(5)")
    summaries = [runs(DP, "diags-2", start) for start in (2, 4, 6, 8)]
    firsts = [share(np.less(*each.times)[np.minimum(*each.times) <= each.steps]) for each in summaries]
    check("first call is right, from 2, 4, 6, 8", firsts, "0.490(12) 0.680(11) 0.880(7) 0.970(4)")
    check("joint information: Diags-II advantage", [runs(JOINT, "diags-2", 4).final("advantage")], "0.064(12)")


def test_paired_effects_of_polarisation_and_cost(runs):
    def advantages(policy, start):
        each = runs(policy, "diags-2", start)
        return np.subtract(*((times <= each.steps) * 1 for times in each.times))

    gains = [estimate(advantages(DP, start) - advantages(ML, start)) for start in (2, 4, 6, 8)]
    check("advantage gained by DP, from 2, 4, 6, 8", gains, "-0.025(14) 0.011(11) 0.021(9) 0.041(7)")
    delay = runs(COST, "diags-1", 4).times[0] - runs(DP, "diags-1", 4).times[0]
    check("T_R added by lambda_C", [estimate(delay)], "0.86(3)")
    falls = [np.mean(np.diff(outcome.overlap) < 0) for outcome in runs(DP, "diags-1", 4).outcomes]
    check("share of real results that lower DL", [estimate(falls)], "0.070(3)")


@pytest.mark.parametrize(
    ("policy", "references"),
    [
        ("random", "7.19(8) 0.399(3) 0.932(11) 0.29(2)"),
        (DP, "5.55(6) 0.450(2) 0.918(12) 0.33(2)"),
        ("information", "5.38(6) 0.460(2) 0.946(10) 0.31(2)"),
        (JOINT, "6.06(5) 0.461(1) 0.990(4) 0.33(2)"),
        (DP + PANEL, "0.416(3) 0.924(12) 0.25(2)"),
        ("information" + PANEL, "0.434(2) 0.974(7) 0.26(2)"),
    ],
)
def test_eight_tests(runs, policy, references):
    each = runs(policy, False)
    found = [each.first_right] * (PANEL not in policy) + [overlap(each, 8), all_right(each)]
    check(f"{policy}: T_R, DL(8), all right, noisy", [*found, all_right(runs(policy, True))], references)
