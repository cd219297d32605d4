"""One iteration of EM on HEPAR II with 30% of the cells missing, beside pyAgrum's, one thread each.

CPNBUILD_TEST_DATA=FOLDER python benchmarks/learning.py
"""

import os
import resource
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyagrum
from peers import to_pyagrum

import cpnbuild
from cpnbuild.cases import write_csv

ITERATIONS = 5


def incomplete_cases(network, count):
    cases = cpnbuild.sample_cases(network, count)
    hidden = np.random.default_rng(0).random(cases.states.shape, dtype=np.float32) < 0.3
    return replace(cases, states=np.where(hidden, np.int32(-1), cases.states))


def ours(site, cases):
    """The CPU seconds of each whole iteration after the first: build, compile, count and update."""
    marks = []
    cpnbuild.calibrate(site, cases, iterations=ITERATIONS, progress=lambda _: marks.append(time.process_time()))
    return np.diff(marks).mean()


def theirs(network, cases):
    with tempfile.TemporaryDirectory() as folder:
        file, model = Path(folder, "cases.csv"), to_pyagrum(network)
        patients = map(cases.findings, range(len(cases)))
        write_csv(file, cases.names, ([patient.get(name, "?") for name in cases.names] for patient in patients))
        learner = pyagrum.BNLearner(str(file), model, ["?"])
        learner.setNumberOfThreads(1)
        learner.useSmoothingPrior(1)
        learner.useEM(1e-12)
        learner.EMsetMaxIter(1)
        start = time.process_time()
        learner.learnParameters(model)
        return (time.process_time() - start) / learner.EMnbrIterations()


def main():
    site = cpnbuild.read_site(Path(os.environ["CPNBUILD_TEST_DATA"], "networks/hepar2.bif.gz"))
    network, seconds = site.build(), {}
    for count in (1_000, 10_000, 100_000):
        seconds[count] = ours(site, incomplete_cases(network, count))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{count:7,} cases: {seconds[count]:.3f} s an iteration, peak {peak:.0f} MB", flush=True)
    peer = theirs(network, incomplete_cases(network, 10_000))
    print(f"pyAgrum at 10,000 cases: {peer:.1f} s an iteration, {peer / seconds[10_000]:.0f} times ours")


if __name__ == "__main__":
    main()
