"""Time `Engine.posterior` against pyAgrum: fresh patients, every marginal read, one thread each.

    CPNBUILD_TEST_DATA=FOLDER python benchmarks/inference.py [NETWORK ...]

FOLDER/networks holds the bnlearn networks as NAME.bif.gz. Times are CPU times, and medians over the patients.
"""

import multiprocessing
import os
import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from cpnbuild.formats import read_network
from cpnbuild.inference import Engine
from reference import leaf_findings, pyagrum_marginals, random_network, to_pyagrum

NETWORKS = ("alarm", "hepar2", "pathfinder", "andes", "pigs", "water", "diabetes", "barley", "munin2", "munin")
PATIENTS, PEER_PATIENTS = 30, 3
SHARES = (1.0, 0.2)
"""The shares of the leaves that are observed."""


def timed(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    return time.process_time() - start, result


def median_time(answer, patients):
    times, answers = zip(*(timed(answer, patient) for patient in patients), strict=True)
    return statistics.median(times), answers


def ours(path, cohorts):
    """Run in a process of its own, so that the peak memory is ours alone."""
    Engine(random_network(0, variables=60, most_parents=3))  # Loads the kernels.
    network = read_network(path)
    seconds, engine = timed(Engine, network)
    names = tuple(network)
    runs = [median_time(lambda patient: engine.posterior(patient).concatenated(names), cohort) for cohort in cohorts]
    return seconds, runs, peak_mb()


def peak_mb():
    status = Path("/proc/self/status")
    if status.exists():  # On Linux, getrusage also counts the process that started this one.
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def theirs(network, patients):
    """Return the time and answers of the faster of pyAgrum's two exact engines."""
    import pyagrum

    model, runs = to_pyagrum(network), []
    for kind in (pyagrum.LazyPropagation, pyagrum.ShaferShenoyInference):
        engine = kind(model)
        engine.setNumberOfThreads(1)
        pyagrum.setNumberOfThreads(1)
        runs.append(median_time(lambda patient, engine=engine: pyagrum_marginals(engine, network, patient), patients))
    return min(runs, key=lambda run: run[0])


def main():
    if "CPNBUILD_TEST_DATA" not in os.environ:
        sys.exit(__doc__)
    print("network     leaves  compile s  peak MB   ours ms  pyAgrum ms   ratio  difference")
    for name in sys.argv[1:] or NETWORKS:
        path = Path(os.environ["CPNBUILD_TEST_DATA"], "networks", f"{name}.bif.gz")
        network, rng = read_network(path), np.random.default_rng(0)
        cohorts = [[leaf_findings(network, rng, share) for _ in range(PATIENTS)] for share in SHARES]
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            compiling, runs, peak = process.submit(ours, path, cohorts).result()
        for share, cohort, (seconds, answers) in zip(SHARES, cohorts, runs, strict=True):
            peer_seconds, expected = theirs(network, cohort[:PEER_PATIENTS])
            difference = np.abs(np.array(answers[:PEER_PATIENTS]) - expected).max()
            print(
                f"{name:11} {share:6.0%} {compiling:10.3f} {peak:8.0f} {seconds * 1e3:9.3f} {peer_seconds * 1e3:11.1f} "
                f"{peer_seconds / seconds:7.0f} {difference:11.0e}",
                flush=True,
            )
            # Published rows sum to 1 only to about seven digits, and pyAgrum leaves out the tables it can.
            if not difference < 1e-6:
                sys.exit(f"the answers for {name} disagree")


if __name__ == "__main__":
    main()
