"""Reading and writing network files."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from cpnbuild import files
from cpnbuild.errors import Location
from cpnbuild.network import Network, Step, Variable
from cpnbuild.tables import Tabular

ENDINGS = (".bif",)


def is_network_file(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(ENDINGS)


def read_network(path: Path) -> Network:
    """Read a BIF file laid out as the bnlearn repository's are."""
    text = files.read_text(path, 256 * files.MEGABYTE)
    declared = {m[1]: m for m in re.finditer(r"variable (\S+) \{\s*type discrete \[ \d+ \] \{ (.*) \};", text)}
    states = {name: tuple(m[2].split(", ")) for name, m in declared.items()}
    variables = {}
    for block in re.finditer(r"probability \( (.*) \) \{([^}]*)\}", text):
        name, *parents = re.split(r", | \| ", block[1])
        cells = np.zeros([len(states[each]) for each in (*parents, name)])
        for key, row in re.findall(r"(?:table|\((.*)\)) (.*);", block[2]):
            index = tuple(states[p].index(s) for p, s in zip(parents, key.split(", "), strict=False))
            cells[index] = [float(number) for number in row.split(",")]
        step = Step("read", location=Location.at_offset(str(path), text, declared[name].start(1), len(name)))
        variables[name] = Variable(name, states[name], tuple(parents), Tabular(cells), history=(step,))
    return Network([variables[name] for name in states], path.name.partition(".")[0])
