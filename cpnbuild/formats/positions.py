"""Where each variable stands when another tool draws the network."""

from __future__ import annotations

import math
import re
from collections import defaultdict

from cpnbuild.network import Network

WIDTH, HEIGHT = 140, 50
_ACROSS, _DOWN = 160, 110
_NUMBER = re.compile(r"-?[0-9]{1,9}(?:\.[0-9]*)?")
Position = tuple[int, int]


def read_position(text: str) -> Position | None:
    """Return a point, or the centre of a box. A position that cannot be read changes no number, so it is skipped."""
    numbers = list(map(float, _NUMBER.findall(text[:100])))
    if len(numbers) not in (2, 4):
        return None
    return round((numbers[0] + numbers[-2]) / 2), round((numbers[1] + numbers[-1]) / 2)


def positions(network: Network) -> dict[str, Position]:
    """Return the variables' own positions if all have one, or else rows with every arc pointing down."""
    own = {name: variable.position for name, variable in network.items() if variable.position}
    if len(own) == len(network):
        return own
    parents = {name: variable.parents for name, variable in network.items()}
    children: dict[str, list[str]] = defaultdict(list)
    depth: dict[str, int] = {}
    for name in network.order:
        depth[name] = max([depth[parent] + 1 for parent in parents[name]], default=0)
        for parent in parents[name]:
            children[parent].append(name)
    layers: dict[int, list[str]] = defaultdict(list)
    for name in reversed(network.order):
        if name in children:  # just above its first child, so that arcs are short
            depth[name] = min(map(depth.__getitem__, children[name])) - 1
    for name in network:
        layers[depth[name]].append(name)
    across = {name: (place + 0.5) / len(layer) for layer in layers.values() for place, name in enumerate(layer)}
    for level in sorted(layers, reverse=True):  # each sorted by where its children are (Sugiyama et al. 1981)
        for name in layers[level]:
            if name in children:
                across[name] = sum(map(across.__getitem__, children[name])) / len(children[name])
        layers[level].sort(key=across.__getitem__)
    widest = min(max(map(len, layers.values())), max(10, round(1.5 * math.sqrt(len(network)))))
    found, top = {}, 1
    for _, layer in sorted(layers.items()):
        rows = math.ceil(len(layer) / widest)
        columns = math.ceil(len(layer) / rows)
        for place, name in enumerate(layer):
            found[name] = (
                round(_ACROSS * widest * (place // rows + 0.5) / columns),
                _DOWN * (top + place % rows) - HEIGHT,
            )
        top += rows
    return found
