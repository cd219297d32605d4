"""The default policy beside the paper's greedy(1, 0), and the information panel beside the Diags-II panel.

CPNBUILD_TEST_DATA=FOLDER python benchmarks/policies.py [small] [noisy] [hepar2] [munin] [speed] [-n PATIENTS]

Every strategy orders 8 real tests for the same patients, so the differences are paired.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import cpnbuild
from cpnbuild import Strategy, estimate

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
sys.path.insert(0, str(EXAMPLES / "paper_2018"))

from realisations import Arm, Experiment  # noqa: E402

STEPS = 8
STEPWISE = {"information": Strategy(steps=STEPS), "greedy(1, 0)": Strategy("greedy", steps=STEPS)}
PANELS = {
    "information panel": Strategy("information", "mixed", steps=STEPS, batch=STEPS),
    "Diags-II panel": Strategy("greedy", "mixed", steps=STEPS, batch=STEPS),
}


def small(count, noisy=False):
    arms = {name: Arm(strategy, 4, noisy) for name, strategy in (STEPWISE | PANELS).items()}
    return Experiment(arms).summaries(count, workers=1)


def hepar2(count):
    if "CPNBUILD_TEST_DATA" not in os.environ:
        sys.exit("HEPAR II needs outside data: set CPNBUILD_TEST_DATA")
    file = Path(os.environ["CPNBUILD_TEST_DATA"], "networks/hepar2.bif.gz").resolve().as_posix()
    with tempfile.TemporaryDirectory() as folder:
        site, example = Path(folder, "site.cpn"), (EXAMPLES / "hepar2/hepar2.cpn").as_posix()
        site.write_text(f'extends "{example}"\nNetworkFile hepar2 {{ file = "{file}" }}', "utf-8")
        return sampled(cpnbuild.load(site), count)


def sampled(network, count):
    """Work up patients drawn from the model. They start with no findings, so one panel serves them all."""
    engine, cases = cpnbuild.Engine(network), cpnbuild.sample_cases(network, count)
    patients = [cases.findings(index) for index in range(count)]
    outcomes = {
        name: [cpnbuild.measure(cpnbuild.simulate(engine, {}, patient, strategy)) for patient in patients]
        for name, strategy in STEPWISE.items()
    }
    for name, strategy in PANELS.items():
        panel = [step.test for step in cpnbuild.simulate(engine, {}, patients[0], strategy).steps]
        outcomes[name] = [
            cpnbuild.measure(cpnbuild.simulate(engine, {test: each[test] for test in panel}, each, Strategy(steps=0)))
            for each in patients
        ]
    return {name: cpnbuild.Summary(each, STEPS) for name, each in outcomes.items()}


def measures(summary, stepwise):
    """Return each patient's value of each measure. Never counts as one test more than the last."""
    right, wrong = summary.times
    return {
        "all right, %": 100.0 * np.array([outcome.all_right[-1] for outcome in summary.outcomes]),
        "DL x 100": 100 * np.array([outcome.overlap[-1] for outcome in summary.outcomes]),
    } | ({"T_R": right, "wrong call, %": 100.0 * (wrong <= STEPS)} if stepwise else {})


def compare(summaries):
    for pair in (STEPWISE, PANELS):
        ours, theirs = (measures(summaries[name], pair is STEPWISE) for name in pair)
        print(f"  {'':14}", *(f"{name:>18}" for name in (*pair, "difference")))
        for name in ours:
            found = map(estimate, (ours[name], theirs[name], ours[name] - theirs[name]))
            print(f"  {name:14}", *(f"{f'{mean:.2f} ± {error:.2f}':>18}" for mean, error in found), flush=True)


def speed(count):
    engine = cpnbuild.Engine(cpnbuild.load("benchmark/small"))
    cases = cpnbuild.sample_cases(engine, count)
    for name, strategy in (STEPWISE | PANELS).items():
        cpnbuild.simulate(engine, strategy=strategy)  # compiling is not timed
        start = time.process_time()
        cpnbuild.Cohort(engine, cases, {name: strategy}, starts=[4]).run(workers=1)
        print(f"  {name:18} {time.process_time() - start:5.1f} s of CPU time")


PARTS = {
    "small": (lambda count: compare(small(count)), 1000),
    "noisy": (lambda count: compare(small(count, noisy=True)), 1000),
    "hepar2": (lambda count: compare(hepar2(count)), 500),
    "munin": (lambda count: compare(sampled(cpnbuild.load("munin/published"), count)), 50),
    "speed": (speed, 500),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("-n", "--patients", type=int)
    options = parser.parse_args()
    if not set(options.parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    for name in options.parts or PARTS:
        part, usual = PARTS[name]
        count, start = options.patients or usual, time.process_time()
        print(f"{name}: {count} patients; means ± standard errors")
        part(count)
        print(f"  in all {time.process_time() - start:.0f} s of CPU time")


if __name__ == "__main__":
    main()
