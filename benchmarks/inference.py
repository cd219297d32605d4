"""All marginals for one patient: cpnbuild beside its peers, in one run, with their answers checked.

    CPNBUILD_TEST_DATA=FOLDER python benchmarks/inference.py [NETWORK ...]

Each engine runs alone in its own process, on one thread. One that overruns the limits below has not finished.
"""

import math
import multiprocessing
import os
import resource
import sys
import time
import warnings
from pathlib import Path

os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1"))

import numpy as np
from peers import ENGINES, random_patients

import cpnbuild

SHARES = (0.2, 1.0)
SECONDS_FOR_EACH_SHARE = 1.0
MOST_SECONDS = 25
MOST_BYTES = 12 * 2**30
TRUSTED = ("pyAgrum lazy", "pyAgrum Shafer-Shenoy", "pgmpy")
"""To disagree with these is a failure. bayesian-cpp's tree disagrees with them, and with its own elimination."""
SINGLE_PRECISION = 2e-3
WARM_UP = cpnbuild.load("clinic")


def measure(engine, path, results):
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    warnings.simplefilter("ignore")
    try:
        ENGINES[engine](WARM_UP)({"fever": "present"})  # imports are not timed
        network = cpnbuild.load(path)
        patients = {share: random_patients(network, 1 + 20_000 // len(network), share) for share in SHARES}
        start = time.process_time()
        answer = ENGINES[engine](network)
        answer(patients[1.0].pop())
        found = {"compile": time.process_time() - start}
        for share in SHARES:
            answers, start = [], time.process_time()
            for findings in patients[share]:
                answers.append(answer(findings))
                if len(answers) >= 2 and time.process_time() - start > SECONDS_FOR_EACH_SHARE:
                    break
            found[share] = (time.process_time() - start) / len(answers)
            found[share, "answers"] = np.concatenate([row for each in answers[:2] for row in each.values()])
        results.send(found | {"memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024})
    except Exception as error:
        results.send(type(error).__name__)


def run(engine, path):
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=measure, args=(engine, path, theirs))
    process.start()
    theirs.close()
    try:
        return ours.recv() if ours.poll(MOST_SECONDS) else f"over {MOST_SECONDS} s"
    except EOFError:
        return "crashed"
    finally:
        process.kill()
        process.join()


def main():
    folder = Path(os.environ["CPNBUILD_TEST_DATA"], "networks")
    names = sys.argv[1:] or sorted(path.name.split(".")[0] for path in folder.glob("*.bif.gz"))
    ENGINES["cpnbuild"](WARM_UP)  # so that any compiling of kernels is over
    ratios = {}
    print(f"{'':37}{'compile + 1 s':>14}{'20% ms':>11}{'100% ms':>11}{'peak MB':>9}{'differs by':>12}")
    for name in names:
        results = {engine: run(engine, folder / f"{name}.bif.gz") for engine in ENGINES}
        ours, peers, right = results["cpnbuild"], [], []
        for engine, found in results.items():
            if isinstance(found, str):
                print(f"{name:12}{engine:25}{found:>14}")
                continue
            apart = 0.0
            if engine != "cpnbuild" and not isinstance(ours, str):
                apart = max(np.abs(found[share, "answers"] - ours[share, "answers"]).max() for share in SHARES)
                assert apart < 1e-6 or engine not in TRUSTED, f"{engine} disagrees on {name} by {apart}"
                peers.append(found)
                right += [found] * bool(apart < SINGLE_PRECISION)
            times = "".join(f"{found[share] * 1000:11.3f}" for share in SHARES)
            print(f"{name:12}{engine:25}{found['compile']:14.3f}{times}{found['memory']:9.0f}{apart:12.0e}", flush=True)
        if peers:
            fastest = [
                (min((found[s] for found in group), default=math.nan), s) for group in (peers, right) for s in SHARES
            ]
            ratios[name] = [seconds / ours[share] for seconds, share in fastest]
    print("\nTimes faster than the fastest peer at 20% and 100%, then than the fastest whose answers agree")
    ratios["geometric mean"] = np.exp(np.nanmean(np.log(list(ratios.values())), axis=0))
    for name, row in ratios.items():
        print(f"{name:15}" + "".join(f"{ratio:8.1f}" for ratio in row))


if __name__ == "__main__":
    main()
