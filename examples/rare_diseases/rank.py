"""Print each patient's id and ten likeliest OMIM diseases, separated by tabs. See docs/rare-diseases.md."""

from __future__ import annotations

import argparse
import csv
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from hpo import MOST_BYTES, Hpo, Ontology
from numpy.typing import NDArray

import cpnbuild
from cpnbuild import CpnError, Location

COLUMNS = ("id", "present", "excluded")
LISTED = 10
HEADER_ROWS = 20


@dataclass(frozen=True)
class Patient:
    place: Location
    cells: dict[str, str]
    fault: str = ""
    """Why the row cannot be read."""

    def terms(self, column: str) -> list[str]:
        text = re.sub(r"\bHP\s*[:_]\s*", "HP:", self.cells[column], flags=re.I)
        return re.findall(r"[^\s;,|]+", text)

    def report(self, message: str) -> None:
        who = f"patient {self.cells['id']}: " if self.cells["id"] else ""
        print(CpnError(who + message, self.place), file=sys.stderr)


def read_patients(path: Path, columns: Sequence[str] = COLUMNS) -> list[Patient]:
    """Return the rows under the header that names these columns, in any order and among any others."""
    lines = [line + "\n" for line in cpnbuild.read_text(path, MOST_BYTES).split("\n")]
    for delimiter in "\t,;":
        for line, cells in islice(_rows(lines, delimiter), HEADER_ROWS):
            header = [cell.casefold() for cell in cells or ()]
            if not set(columns) <= set(header):
                continue
            if twice := [column for column in columns if header.count(column) > 1]:
                raise CpnError(f"two columns are named {twice[0]}", Location(str(path), line))
            rows = _rows(lines, delimiter, line)
            return [_patient(Location(str(path), line), header, cells, columns) for line, cells in rows]
    raise CpnError(f"{path} needs a header with the columns {cpnbuild.listing(columns)}, separated by tabs")


def _rows(lines: list[str], delimiter: str, start: int = 0) -> Iterator[tuple[int, list[str] | None]]:
    """Yield the rows that are not empty, with their lines. One with a stray quote is None, and spoils no other."""
    while start < len(lines):
        rest = map(lines.__getitem__, range(start, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            cells = [" ".join(cell.split()) for cell in next(reader)]
        except csv.Error:
            cells = None
        if cells is None or any(cells):
            yield start + 1, cells
        start += 1 if cells is None else reader.line_num


def _patient(place: Location, header: list[str], cells: list[str] | None, columns: Sequence[str]) -> Patient:
    given = dict(zip(header, cells or (), strict=False))
    named = {column: given.get(column, "") for column in columns}
    if cells is None:
        return Patient(place, named, 'a cell opens with " but does not end with one, or is too long')
    if any(cells[len(header) :]):
        return Patient(place, named, "the row has more cells than the header; separate a cell's terms with ;")
    return Patient(place, named, "" if named["id"] else "the row has no id")


class Ranker:
    """The network of a folder of HPO files, ready for patients."""

    def __init__(self, folder: Path) -> None:
        self.ontology = Ontology(folder)
        network = cpnbuild.build([Hpo(name="hpo", file=folder)])
        self.engine, self.diseases = cpnbuild.Engine(network), tuple(network.diseases)
        self.baselines = {
            name: float(variable.table.leak[1])
            for name, variable in network.items()
            if isinstance(variable.table, cpnbuild.tables.NoisyMax)
        }

    def probabilities(self, patient: Patient, warn: Callable[[str], None]) -> NDArray[np.float64]:
        """Return the probability of each of `diseases`."""
        if patient.fault:
            raise CpnError(patient.fault)
        findings = self.ontology.findings(patient.terms("present"), patient.terms("excluded"), self.baselines, warn)
        return self.engine.posterior(findings, self.diseases).concatenated(self.diseases)[1::2]


def rank(folder: Path, cases: Path) -> bool:
    """Print a line for each patient who can be ranked, and return whether all could be."""
    patients, ranker, complete = read_patients(cases), Ranker(folder), True
    for patient in patients:
        try:
            likeliest = np.argsort(-ranker.probabilities(patient, patient.report), kind="stable")[:LISTED]
        except CpnError as error:
            patient.report(f"not ranked: {error}")
            complete = False
        else:
            print(patient.cells["id"], *(ranker.diseases[number] for number in likeliest), sep="\t")
    return complete


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="HPO_DIR", type=Path, help="holds hp.obo and phenotype.hpoa, or their .gz")
    parser.add_argument("cases", metavar="CASES.tsv", type=Path, help="has the columns id, present and excluded")
    arguments = parser.parse_args()
    try:
        sys.exit(0 if rank(arguments.folder, arguments.cases) else 1)
    except CpnError as error:
        sys.exit(str(error))
    except BrokenPipeError:
        sys.exit(1)


if __name__ == "__main__":
    main()
