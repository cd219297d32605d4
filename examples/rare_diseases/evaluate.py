"""Measure the ranking on diagnosed patients, averaged by disease. See docs/rare-diseases.md."""

from __future__ import annotations

import argparse
import itertools
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from hpo import CHOSEN, Annotations, Constants, Findings
from numpy.typing import NDArray
from rank import COLUMNS, LISTED, Patient, Ranker, read_patients

from cpnbuild import CpnError

FOLDS = 10
RESAMPLES = 10_000
GRID = {
    "unstated": (0.5, 0.7),
    "crowding": (0.6, 0.8, 1.0),
    "noise": (0.03, 0.1),
    "flattening": (0.6, 0.75),
    "near_miss": (0.05, 0.1, 0.2, 0.4),
}
ABLATIONS = {
    "Without crowding": {"crowding": 0.0},
    "Without near misses": {"near_miss": 0.0, "narrower": 0.0},
    "Without Orphanet": {"orphanet": 1e-9},
    "Without excluded signs": {"exclusion": 0.0},
    "Excluded signs as hard findings": {"exclusion": 1.0},
    "Present signs alone, as hard findings": {"near_miss": 0.0, "exclusion": 0.0},
}

Floats = NDArray[np.float64]
Scorer = Callable[[Patient], Floats]


def ignore(warning: str) -> None:
    """rank.py is the one to name doubtful terms."""


class PlainModel:
    """The engine's answers in numpy, up to a constant, so that trying other constants needs no new network."""

    def __init__(self, annotations: Annotations, constants: Constants = CHOSEN) -> None:
        self.ontology, self.constants = annotations.ontology, constants
        self.table = table = annotations.table(constants)
        starts = np.searchsorted(table.sign_numbers, np.arange(len(table.signs) + 1))
        self.links = dict(zip(table.signs, map(slice, starts, starts[1:]), strict=True))

    def log_weights(self, findings: Findings) -> Floats:
        total = np.zeros(len(self.table.diseases))
        for sign, finding in findings.items():
            absent, present = (0, 1) if isinstance(finding, str) else (finding["absent"], finding["present"])
            baseline, links = self.table.baselines[sign], self.links[sign]
            slope = (present - absent) * (1 - baseline) / (absent + (present - absent) * baseline)
            total[self.table.disease_numbers[links]] += np.log1p(slope * self.table.frequencies[links])
        return total

    def __call__(self, patient: Patient) -> Floats:
        terms = patient.terms("present"), patient.terms("excluded")
        return self.log_weights(self.ontology.findings(*terms, self.table.baselines, ignore, self.constants))


def likelihood_ratios(annotations: Annotations) -> Scorer:
    """Return the yardstick: the product of each present sign's frequency over its mean, with annotations inherited."""
    model = PlainModel(annotations, Constants(orphanet=1e-9, crowding=0, broader=1, narrower=0, noise=1, flattening=1))
    return lambda patient: model.log_weights({t: "present" for t in patient.terms("present") if t in model.links})


def by_disease(scorer: Scorer, patients: Sequence[Patient], diseases: Sequence[str]) -> Floats:
    """Return a row for each diagnosis: the share ranked first, the share listed, and the mean log of the rank.

    Ties count against the diagnosis, and a patient who cannot be ranked comes last.
    """
    numbers = {disease: number for number, disease in enumerate(diseases)}
    ranks: dict[str, list[int]] = {}
    for patient in patients:
        truth, place = patient.cells["disease"], len(diseases) + LISTED
        try:
            if truth not in numbers:
                raise CpnError(f"the diagnosis {truth} is not among the diseases")
            scores = scorer(patient)
            place = int((scores >= scores[numbers[truth]]).sum())
        except CpnError as error:
            patient.report(f"counted as a miss: {error}")
        ranks.setdefault(truth, []).append(place)
    return np.array([np.mean([(r == 1, r <= LISTED, np.log(r)) for r in ranks[each]], 0) for each in sorted(ranks)])


def held_out(results: Floats, rng: np.random.Generator) -> Floats:
    """Return each disease's row under the setting that did best on the other folds. Axis 0 runs over settings."""
    folds = rng.permutation(results.shape[1]) % FOLDS
    best = np.array([results[:, folds != fold, 2].mean(1).argmin() for fold in range(FOLDS)])
    return np.asarray(results[best[folds], np.arange(len(folds))])


def show(title: str, rows: Floats) -> None:
    """Print the means, with 95 % intervals from resampling the diseases."""
    means = rows[np.random.default_rng(0).integers(len(rows), size=(RESAMPLES, len(rows)))].mean(1)
    figures = 100 * np.array([rows.mean(0), *np.quantile(means, [0.025, 0.975], axis=0)]).T[:2]
    print(title, *("{:.1f} ({:.1f} to {:.1f})".format(*each) for each in figures), sep="\t", flush=True)


def evaluate(folder: Path, cases: Path, cross_validate: bool) -> None:
    patients = read_patients(cases, (*COLUMNS, "disease"))
    if len({patient.cells["disease"] for patient in patients}) < (FOLDS if cross_validate else 1):
        raise CpnError(f"{cases} has too few diagnoses; cross-validation needs {FOLDS}, and a measurement 1")
    annotations, ranker = Annotations(folder), Ranker(folder)
    ours = by_disease(lambda patient: ranker.probabilities(patient, ignore), patients, ranker.diseases)
    yardstick = by_disease(likelihood_ratios(annotations), patients, annotations.diseases)
    print(f"{len(patients):,} patients with {len(ours):,} diseases; ontology {annotations.ontology.version}")
    print("Method", "First, %", "Top ten, %", sep="\t")
    show("Likelihood ratios", yardstick)
    show("The network", ours)
    if not cross_validate:
        return

    def tried(changes: dict[str, float]) -> Floats:
        return by_disease(PlainModel(annotations, replace(CHOSEN, **changes)), patients, annotations.diseases)

    settings = [dict(zip(GRID, values, strict=True)) for values in itertools.product(*GRID.values())]
    results = np.array([tried(setting) for setting in settings])
    unseen = held_out(results, np.random.default_rng(0))
    show("Held out", unseen)
    show("Held out, less likelihood ratios", unseen - yardstick)
    for title, changes in ABLATIONS.items():
        show(title, tried(changes))
    print("Best on all diseases:", settings[results[:, :, 2].mean(1).argmin()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="HPO_DIR", type=Path)
    parser.add_argument("cases", metavar="CASES.tsv", type=Path, help="as for rank.py, with a column disease")
    parser.add_argument("--cross-validate", action="store_true", help="also choose the constants afresh in each fold")
    arguments = parser.parse_args()
    try:
        evaluate(arguments.folder, arguments.cases, arguments.cross_validate)
    except CpnError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
