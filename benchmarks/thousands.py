"""Thousands of diseases: the time to build, to give a differential and to rank every sign, and how it grows.

    CPNBUILD_TEST_DATA=FOLDER python benchmarks/thousands.py

Without the folder, the rows for the Human Phenotype Ontology are left out. Each model runs in a process of its own.
"""

import multiprocessing
import os
import resource
import statistics
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from knowledge_bases import patients, synthetic

import cpnbuild

ROOT = Path(__file__).parents[1]
sys.path += [str(ROOT / "tests"), str(ROOT / "examples/rare_diseases")]


def ontology(share):
    from hpo import Hpo

    feature = partial(Hpo, name="hpo", file=Path(os.environ["CPNBUILD_TEST_DATA"], "hpo"))
    return cpnbuild.build([feature(diseases=tuple(feature().table().diseases[::share]) if share > 1 else None)])


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def measure(title, make):
    from quickscore import exact_presence

    cpnbuild.diagnose(cpnbuild.Engine(synthetic(70, 900, 700), method="hypotheses"), {"s0": "present"})  # the kernels
    network, building = timed(make)
    engine, compiling = timed(cpnbuild.Engine, network)
    cohort, diseases = patients(network, 9, present=10, absent=10), tuple(network.diseases)
    answers, differential = zip(*(timed(engine.posterior, each, diseases) for each in cohort), strict=True)
    ranking = [timed(partial(cpnbuild.diagnose, reasons=False), engine, each)[1] for each in cohort]
    peak, errors = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, "exact"
    if not answers[0].exact:
        found = [answer.concatenated(diseases)[1::2] for answer in answers]
        true = [np.abs(ours - exact_presence(network, each)).max() for ours, each in zip(found, cohort, strict=True)]
        covered = sum(error <= answer.error for error, answer in zip(true, answers, strict=True))
        errors = f"mean {np.mean(true):.4f}, worst {max(true):.4f}; {covered} of {len(true)} within the estimate"
    links = sum(len(network[name].parents) for name in network.tests)
    medians = "".join(f"{statistics.median(times) * 1e3:14.0f}" for times in (differential, ranking))
    print(
        f"{title:20}{len(diseases):9,}{links:10,}{building:9.1f}{compiling:10.1f}{medians}{peak:9.0f}  {errors}",
        flush=True,
    )


if __name__ == "__main__":
    models = {
        f"HPO, 1 in {share}": partial(ontology, share) for share in (10, 3, 1) if "CPNBUILD_TEST_DATA" in os.environ
    }
    for tenths in (1, 3, 10):
        models[f"exclusive, {tenths}0%"] = partial(synthetic, 1000 * tenths, 1100 * tenths, 70_000 * tenths, True)
    models["QMR's size"] = partial(synthetic, 600, 4000, 42_000)
    models["independent"] = partial(synthetic, 10_000, 11_000, 700_000)
    print(f"{'':21}diseases     links  build s  engine s  posterior ms  + ranking ms  peak MB  error")
    for model in models.items():
        process = multiprocessing.Process(target=measure, args=model)
        process.start()
        process.join()
