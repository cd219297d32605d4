"""Writing BIF, in the part of the format that both pgmpy and pyAgrum read."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping

from cpnbuild.errors import TooLarge
from cpnbuild.files import MEGABYTE
from cpnbuild.formats.identifiers import Spelling
from cpnbuild.formats.nodes import TOO_LARGE_ADVICE, Node, check_dense, to_nodes
from cpnbuild.formats.properties import PREFIX, escape
from cpnbuild.formats.rows import MOST_BYTES, rows_to_write
from cpnbuild.network import Network

# pyAgrum takes an e after digits for an exponent.
_WORD = r"(?!(?:network|variable|probability|property|type|discrete|table|default)$)(?!\d+(?:[eE.%?-]|$))\w[\w.%?-]*"
_OTHER_LETTERS = r"[^\w.%?-]+"
# pgmpy finds `table 1` inside the name `stable1`, and a block at any `variable` or `probability` before the first.
_BEFORE_A_NUMBER = r"(?:(?<=table)|(?<=default))(?=[-.\deE])"
_BLOCK_WORD = re.compile(r"(?:(?<=v)a(?=riable)|(?<=prob)a(?=bility))")

_NAMES = Spelling(
    re.compile(rf"(?!.*{_BEFORE_A_NUMBER}){_WORD}", re.ASCII),
    re.compile(f"{_OTHER_LETTERS}|{_BEFORE_A_NUMBER}", re.ASCII),
    prefix="v_",
    ignore_case=True,
)
_STATES = Spelling(re.compile(rf"[-+]?\d+|{_WORD}", re.ASCII), re.compile(_OTHER_LETTERS, re.ASCII), prefix="s")
_NETWORK = Spelling(
    re.compile(rf"(?!.*(?:\.|%|\?|{_BLOCK_WORD.pattern})){_WORD}", re.ASCII),
    re.compile(rf"[^\w-]+|{_BLOCK_WORD.pattern}", re.ASCII),
    prefix="n_",
)
_LONGEST_NUMBER = len("2.2250738585072014e-308, ")


def write_bif(network: Network) -> str:
    """Return a network as BIF. Each number has the fewest digits that give the same double back."""
    check_dense(network)
    nodes = to_nodes(network, _NAMES, _STATES)
    blocks = [_network_block(network.name), *map(_variable_block, nodes.values())]
    sizes = {identifier: _most_bytes(node, nodes) for identifier, node in nodes.items()}
    size = sum(map(len, blocks)) + sum(sizes.values())
    if size > MOST_BYTES:
        largest = nodes[max(sizes, key=sizes.__getitem__)]
        raise TooLarge(
            f"the file could take {size // MEGABYTE:,} MB, past the limit of {MOST_BYTES // MEGABYTE} MB; the largest "
            f"table is that of {largest.identifier}, with {largest.table.size:,} cells{TOO_LARGE_ADVICE}",
            largest.location,
        )
    return "".join([*blocks, *(_probability_block(node, nodes) for node in nodes.values())])


def _network_block(name: str) -> str:
    (identifier,) = _NETWORK.identifiers([name])
    if identifier == name and name.lower() != "unknown":
        return f"network {identifier} {{\n}}\n"
    return f'network {identifier} {{\n  property {PREFIX}name = "{_BLOCK_WORD.sub("%61", escape(name))}";\n}}\n'


def _variable_block(node: Node) -> str:
    states = f"  type discrete [ {len(node.states)} ] {{ {', '.join(node.states)} }};\n"
    properties = "".join(f'  property {key} = "{written.text}";\n' for key, written in node.properties.items())
    return f"variable {node.identifier} {{\n{states}{properties}}}\n"


def _probability_block(node: Node, nodes: Mapping[str, Node]) -> str:
    rows = repr(rows_to_write(node.table).tolist())[2:-2].split("], [")
    if not node.parents:
        return f"probability ( {node.identifier} ) {{\n  table {rows[0]};\n}}\n"
    keys = map(", ".join, itertools.product(*(nodes[parent].states for parent in node.parents)))
    lines = "".join([f"  ({key}) {row};\n" for key, row in zip(keys, rows, strict=True)])
    return f"probability ( {node.identifier} | {', '.join(node.parents)} ) {{\n{lines}}}\n"


def _most_bytes(node: Node, nodes: Mapping[str, Node]) -> int:
    """Return a bound on the length of a probability block, without computing its table."""
    heading = len("probability (  |  ) {\n}\n") + len(", ".join((node.identifier, *node.parents)))
    key = len("  table ;\n") + sum(max(map(len, nodes[parent].states)) + len(", ") for parent in node.parents)
    return heading + node.table.size * _LONGEST_NUMBER + node.table.size // len(node.states) * key
