"""How a network's probabilities follow from its site's parameters, found by building it again with each one nudged.

So any feature's probabilities and norms can be learnt, with no code of its own for it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from cpnbuild.calibration.parameters import Parameter, chosen, parameters_of, with_values
from cpnbuild.errors import CpnError, Location
from cpnbuild.inference import Cells
from cpnbuild.network import Network, Variable
from cpnbuild.site import Site
from cpnbuild.tables import Entry, Floats, Ints, Library, Row, Tabular

NUDGE = 1e-6
Coordinates = dict[Parameter, Floats]


@dataclass(frozen=True)
class Point:
    """The site at some values of its parameters."""

    site: Site
    coordinates: Coordinates
    library: Library

    @cached_property
    def cells(self) -> Cells:
        moved = {each: each.values(at) for each, at in self.coordinates.items() if at.any()}
        site = self.site
        return Cells(Site.of(site.path, [with_values(site.parameters, moved)], self.library, site.kinds).build())

    @property
    def network(self) -> Network:
        return self.cells.network

    def moved(self, steps: Mapping[Parameter, Floats]) -> Point:
        return replace(
            self, coordinates=self.coordinates | {p: self.coordinates[p] + step for p, step in steps.items()}
        )

    def slopes(self, nudges: Mapping[Parameter, int]) -> Floats | None:
        """Return how the logarithm of each cell changes with one coordinate of each parameter, all at once.

        None means that no small change is allowed: it would break a rule, or make the impossible possible.
        """
        for size in (NUDGE, -NUDGE):
            try:
                after = self.moved({p: size * (np.arange(p.size) == index) for p, index in nudges.items()}).cells
            except CpnError:
                continue
            before = self.cells.values
            if after.shapes != self.cells.shapes or (after.values[before == 0] > 1e-12).any():
                continue
            # A nudge is within the tolerance of a row's sum, so a row that it breaks raises no error.
            if np.abs(self.cells.row_totals(after.values - before)).max() < 1e-5 * NUDGE:
                both = (before > 0) & (after.values > 0)
                slopes = np.log(np.divide(after.values, before, out=np.ones(len(before)), where=both)) / size
                return np.where(np.abs(slopes) > 1e-7, slopes, 0)  # below that it is rounding
        return None

    def uses(self, names: Sequence[str]) -> dict[str, tuple[Ints, Ints]]:
        """Return, for each of these library tables, the network's cells that copy it and the entry's cell for each."""
        found: dict[str, list[tuple[Ints, Ints]]] = {name: [] for name in names}
        numbers: dict[int, Ints | None] = {}
        for name, variable in self.network.items():
            if (entry := _entry_name(variable)) in found and isinstance(variable.table, Tabular):
                if id(variable.table) not in numbers:
                    numbers[id(variable.table)] = self.library[entry].cell_numbers(variable.table)
                if (cells := numbers[id(variable.table)]) is not None:
                    found[entry].append((np.r_[self.cells.spans[name]], cells))
        return {
            name: (np.concatenate([each[0] for each in pairs]), np.concatenate([each[1] for each in pairs]))
            for name, pairs in found.items()
            if pairs
        }


class Freedom:
    """What may change in a site, and which variables each parameter reaches."""

    def __init__(self, site: Site, only: Sequence[str] = (), keep: Sequence[str] = ()) -> None:
        network, stated = site.build(), [each for each in parameters_of(site) if each.size]
        library = site.library | Library.of(_stand_ins(network, site.library))
        about_disease = {*network.diseases, *(name for role in network.diseases.values() for name in role.details)}
        tables = {
            entry: "prevalences" if name in about_disease and not variable.parents else "tables"
            for name, variable in network.items()
            if (entry := _entry_name(variable)) in library and library[entry].kind == "table"
        }
        self.groups = {each.name: each.group for each in stated} | tables
        free = chosen(self.groups, only, keep)
        self.start = Point(site, {each: np.zeros(each.size) for each in stated}, library)
        self.tables = list(self.start.uses([name for name in tables if name in free]))
        self.reach: dict[Parameter, set[str]] = {}
        pinned = [each for each in stated if each.name in free and not self._admit(each)]
        for together in _summing_to_one(pinned):
            others = {each: at for each, at in self.start.coordinates.items() if each not in together}
            joint = Parameter(
                " + ".join(each.name for each in together), "shares", tuple(each.slots[0] for each in together)
            )
            self.start = replace(self.start, coordinates=others | {joint: np.zeros(joint.size)})
            if self._admit(joint):
                pinned = [each for each in pinned if each not in together]
        self.pinned = [each.name for each in pinned]
        """Parameters that cannot move by themselves without breaking a rule of the model."""

    @cached_property
    def variables(self) -> list[str]:
        """Those whose tables may change."""
        reached, tables = set().union(*self.reach.values()), set(self.tables)
        return [name for name, v in self.start.network.items() if name in reached or _entry_name(v) in tables]

    def _admit(self, parameter: Parameter) -> bool:
        cells, reach = self.start.cells, set()
        for index in range(parameter.size):
            slopes = self.start.slopes({parameter: index})
            if slopes is None:
                return False
            reach |= {cells.shapes[table][0] for table in np.unique(cells.tables[slopes != 0])}
        if reach:
            self.reach[parameter] = reach
        return True

    @cached_property
    def _rounds(self) -> list[dict[Parameter, int]]:
        """Coordinates that reach different variables can be nudged in the same build."""
        rounds: list[tuple[dict[Parameter, int], set[str]]] = []
        for parameter, reach in self.reach.items():
            for index in range(parameter.size):
                if not any(taken.isdisjoint(reach) for _, taken in rounds):
                    rounds.append(({}, set()))
                nudges, taken = next(each for each in rounds if each[1].isdisjoint(reach))
                nudges[parameter] = index
                taken |= reach
        return [nudges for nudges, _ in rounds]

    def jacobian(self, point: Point) -> dict[Parameter, tuple[Ints, Floats]]:
        """Return the cells that each parameter reaches, and their logarithms' slopes, a row for each coordinate."""
        spans = point.cells.spans
        cells = {p: np.concatenate([np.r_[spans[name]] for name in sorted(reach)]) for p, reach in self.reach.items()}
        result = {parameter: (places, np.zeros((parameter.size, len(places)))) for parameter, places in cells.items()}
        for nudges in self._rounds:
            together = point.slopes(nudges)
            for parameter, index in nudges.items():
                slopes = point.slopes({parameter: index}) if together is None else together
                result[parameter][1][index] = 0 if slopes is None else slopes[cells[parameter]]
        return result


def _entry_name(variable: Variable) -> str:
    return variable.history[0].entry if variable.history else ""


def _stand_ins(network: Network, library: Library) -> list[Entry]:
    """Return, as library entries, the tables that a feature would take from the library if it had them."""
    entries = []
    for variable in network.values():
        if (name := _entry_name(variable)) and name not in library and isinstance(variable.table, Tabular):
            place = variable.location or Location(name, 1)
            keys = product(*(network[parent].states for parent in variable.parents))
            numbers = variable.table.dense().reshape(-1, len(variable.states)).tolist()
            rows = tuple(Row(key, tuple(row), _Always(place)) for key, row in zip(keys, numbers, strict=True))
            entries.append(Entry("table", name, "the network file", variable.parents, variable.states, rows, place))
    return entries


@dataclass(frozen=True)
class _Always:
    place: Location

    def __call__(self, _word: int) -> Location:
        return self.place


def _summing_to_one(pinned: list[Parameter]) -> list[list[Parameter]]:
    """Find probabilities that can only move together, such as the prevalences of diseases of which everyone has one."""
    groups: dict[tuple[str, ...], list[Parameter]] = {}
    for parameter in pinned:
        if parameter.kind == "probability":
            groups.setdefault(parameter.slots[0].trail, []).append(parameter)
    return [group for group in groups.values() if abs(sum(each.start[0] for each in group) - 1) < 1e-6]
