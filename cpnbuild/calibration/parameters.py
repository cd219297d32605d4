"""The numbers that a site's text states, as parameters that can be moved and written back."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np

from cpnbuild import units
from cpnbuild.errors import CpnError, Location, suggestion
from cpnbuild.language import Assignment, MapValue, Number, ParameterObject, Value
from cpnbuild.site import Site
from cpnbuild.tables import Floats

GROUPS = ("prevalences", "probabilities", "norms", "tables")
_ABOUT_DISEASES = ("prevalence", "prevalences", "total_prevalence", "severity", "severities", "prior")
_NEVER_QUITE = 1e-9


class Slot(NamedTuple):
    """One written number."""

    blocks: tuple[tuple[str, str], ...]
    """The kind and name of each block around it, in the file where it is written."""
    trail: tuple[str, ...]
    """Its field, then its keys."""
    written: Number


@dataclass(frozen=True, eq=False)
class Parameter:
    """A probability, shares that sum to 1, or a norm. One that blocks inherit from a template is one parameter.

    Its `values` are what the slots say: the probability, the shares, or the mean and SD. Its coordinates are 0 at the
    expert's values and may take any real values: changes in log-odds, or in SDs and the logarithm of the SD.
    """

    name: str
    kind: str
    slots: tuple[Slot, ...]

    @property
    def group(self) -> str:
        about_disease = self.slots[0].trail[0] in _ABOUT_DISEASES
        return "norms" if self.kind == "norm" else "prevalences" if about_disease else "probabilities"

    @property
    def start(self) -> Floats:
        first = self.slots[0].written
        if self.kind == "norm":
            return np.array([first.number, first.sd])
        return np.array([units.convert(slot.written.number, slot.written.unit, "") for slot in self.slots])

    @property
    def size(self) -> int:
        """The number of its coordinates. What is impossible or certain has none, and so stays that way."""
        return 2 if self.kind == "norm" else int(np.count_nonzero(self._shares(self.start))) - 1

    def _shares(self, values: Floats) -> Floats:
        return np.array([1 - values[0], values[0]]) if self.kind == "probability" else values

    def values(self, coordinates: Floats) -> Floats:
        start = self.start
        if self.kind == "norm":
            return np.array([start[0] + coordinates[0] * start[1], start[1] * math.exp(coordinates[1])])
        shares = self._shares(start)
        possible = shares > 0
        shares[possible] *= np.exp([0, *coordinates])
        shares[possible] = np.maximum(
            shares[possible] / shares.sum(), np.minimum(self._shares(start)[possible], _NEVER_QUITE)
        )
        return np.asarray(shares[1:] if self.kind == "probability" else shares)

    def prior(self, coordinates: Floats) -> tuple[float, Floats, Floats]:
        """Return the log prior that one of the expert's imagined cases gives, with its gradient and information.

        For a norm it is the normal approximation, so that moving the mean does not widen the SD.
        """
        if self.kind == "norm":
            information = np.diag([1.0, 2.0])
            return -float(coordinates @ information @ coordinates) / 2, -information @ coordinates, information
        expert = self._shares(self.start)
        expert, now = expert[expert > 0], self._shares(self.values(coordinates))[expert > 0]
        return float(expert @ np.log(now)), (expert - now)[1:], np.diag(now[1:]) - np.outer(now[1:], now[1:])


def parameters_of(site: Site) -> list[Parameter]:
    """Return the probabilities, shares and norms in a site's text, in the order written."""
    found = []
    for file in site.chain:
        for blocks, trail, value in _written_values(file, ()):
            kind, merged = site.stochastic.get(value.location, ("", value))
            items = merged.items.items() if isinstance(merged, MapValue) else ()
            numbers = [((*trail, key), item.value) for key, item in items] or [(trail, merged)]
            slots = tuple(Slot(blocks, keys, number) for keys, number in numbers if isinstance(number, Number))
            if kind:
                found.append(Parameter(".".join([*(name for _, name in blocks), *trail]), kind, slots))
    return found


def _written_values(
    block: ParameterObject, outer: tuple[tuple[str, str], ...]
) -> Iterator[tuple[tuple[tuple[str, str], ...], tuple[str, ...], Value]]:
    def inside(items: Mapping[str, Assignment], trail: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Value]]:
        for key, item in items.items():
            yield (*trail, key), item.value
            if isinstance(item.value, MapValue):
                yield from inside(item.value.items, (*trail, key))

    yield from ((outer, trail, value) for trail, value in inside(block.fields, ()))
    for child in block.blocks:
        yield from _written_values(child, (*outer, (child.kind, child.name)))


def with_values(text: ParameterObject, values: Mapping[Parameter, Floats]) -> ParameterObject:
    """Return a site's merged text with some parameters at other values."""
    numbers: dict[Location, Number] = {}
    for parameter, new in values.items():
        for slot, number in zip(parameter.slots, new.tolist(), strict=False):
            change = (
                {"number": number, "sd": float(new[1])} if parameter.kind == "norm" else {"number": number, "unit": ""}
            )
            numbers[slot.written.location] = slot.written.model_copy(update=change)

    def changed(items: Mapping[str, Assignment]) -> dict[str, Assignment]:
        result = dict(items)
        for key, item in items.items():
            if isinstance(item.value, MapValue):
                inner = item.value.model_copy(update={"items": changed(item.value.items)})
                result[key] = item.model_copy(update={"value": inner})
            elif isinstance(item.value, Number) and item.value.location in numbers:
                result[key] = item.model_copy(update={"value": numbers[item.value.location]})
        return result

    def block_changed(block: ParameterObject) -> ParameterObject:
        return block.model_copy(
            update={"fields": changed(block.fields), "blocks": tuple(map(block_changed, block.blocks))}
        )

    return block_changed(text)


def chosen(groups: Mapping[str, str], only: Sequence[str], keep: Sequence[str]) -> set[str]:
    """Return the names that may change. A pattern is a group, a block's or entry's name, or a name with `*` in it."""

    def matching(patterns: Sequence[str]) -> set[str]:
        found = set()
        for pattern in patterns:
            hits = {
                name
                for name, group in groups.items()
                if pattern in (group, name) or fnmatchcase(name, pattern) or name.startswith(pattern + ".")
            }
            if not hits and pattern not in GROUPS:
                raise CpnError(f"no parameter matches {pattern}{suggestion(pattern, [*GROUPS, *groups])}")
            found |= hits
        return found

    return (matching(only) if only else set(groups)) - matching(keep)
