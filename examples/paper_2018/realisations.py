"""The benchmark of Ramezanpour and Mashaghi (2018), drawn afresh for every patient."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from rich.console import Console
from rich.progress import track

import cpnbuild
from cpnbuild_features import ExponentialBenchmark

SMALL = {"diseases": 5, "signs": 20}
LARGE = {"diseases": 50, "signs": 500, "pairs": 100, "links": 150}


class Arm(NamedTuple):
    strategy: cpnbuild.Strategy
    start: int
    """N_O(0), the number of signs known from the start."""
    noisy: bool = False


def to_the_end(policy, process, start):
    """Return the arm that goes on until every sign of the small model has a value."""
    return Arm(cpnbuild.Strategy(process=process, steps=SMALL["signs"] - start).varied(policy), start)


@dataclass(frozen=True)
class Experiment:
    """A realisation is a model, a patient and an order of first signs. All arms share it, so they can be paired."""

    arms: dict
    """Each `Arm`, under any key."""
    model: dict = field(default_factory=SMALL.copy)
    seed: int = 0

    def work_ups(self, number):
        seed = self.seed * 2**32 + number
        benchmark = ExponentialBenchmark(name="b", seed=seed, **self.model)
        engine = cpnbuild.Engine(cpnbuild.build([benchmark]))
        order = np.random.default_rng([seed, 1]).permutation(benchmark.sign_names).tolist()
        patients = {noisy: benchmark.patient(np.random.default_rng([seed, 2]), noisy) for noisy in (False, True)}
        return {
            key: cpnbuild.simulate(
                engine, {sign: patients[noisy][sign] for sign in order[:start]}, patients[noisy], strategy, seed
            )
            for key, (strategy, start, noisy) in self.arms.items()
        }

    def outcomes(self, number):
        return {key: cpnbuild.measure(work_up) for key, work_up in self.work_ups(number).items()}

    def summaries(self, count, workers=None, title="Realisations"):
        console = Console(stderr=True)
        running = cpnbuild.in_parallel(self.outcomes, count, workers)
        done = dict(track(running, title, count, console=console, transient=True, disable=not console.is_terminal))
        return {
            key: cpnbuild.Summary([done[number][key] for number in range(count)], arm.strategy.steps)
            for key, arm in self.arms.items()
        }
