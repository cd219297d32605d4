"""Choosing a format by the ending of a file's name."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from cpnbuild import files
from cpnbuild.errors import CpnError, listing
from cpnbuild.formats.bif_reader import read_bif
from cpnbuild.formats.bif_writer import write_bif
from cpnbuild.network import Network


class _Format(NamedTuple):
    read: Callable[[Path, str], Network]
    """Takes the file, and the name for a network that has none."""
    write: Callable[[Network], str]


_FORMATS = {".bif": _Format(read_bif, write_bif)}
ENDINGS = tuple(_FORMATS)
"""The endings of network files. Any may be followed by `.gz`."""


def is_network_file(path: Path) -> bool:
    return _unpacked(path).suffix.lower() in _FORMATS


def read_network(path: Path) -> Network:
    """Return the network in a file. Each variable's history is one `read` step, at its declaration."""
    return _format(path).read(path, _unpacked(path).stem)


def write_network(network: Network, path: Path) -> None:
    """Replace a file with a network, atomically."""
    files.write_text(path, _format(path).write(network))


def _unpacked(path: Path) -> Path:
    return Path(path.stem) if path.suffix.lower() == ".gz" else path


def _format(path: Path) -> _Format:
    if not is_network_file(path):
        raise CpnError(
            f"cannot tell the format of {path}; end its name in {listing(ENDINGS, 'or')}, with or without .gz"
        )
    return _FORMATS[_unpacked(path).suffix.lower()]
