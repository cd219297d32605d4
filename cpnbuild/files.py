"""Reading users' files and replacing them safely."""

from __future__ import annotations

import gzip
import os
import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from charset_normalizer import from_bytes

from cpnbuild.errors import CpnError, TooLarge

MEGABYTE = 2**20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


class Consulted:
    """The files and folders that some work depended on, each as it was when first looked at."""

    def __init__(self) -> None:
        self._stamps: dict[Path, object] = {}

    def add(self, path: Path) -> None:
        self._stamps.setdefault(path, _stamp(path))

    def changed(self) -> bool:
        return any(_stamp(path) != stamp for path, stamp in self._stamps.items())


_consulted: ContextVar[Consulted | None] = ContextVar("consulted", default=None)


def _stamp(path: Path) -> object:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


@contextmanager
def recording(consulted: Consulted) -> Iterator[None]:
    """Add to `consulted` every file that this thread reads or looks for."""
    token = _consulted.set(consulted)
    try:
        yield
    finally:
        _consulted.reset(token)


def depend_on(*paths: Path) -> None:
    """Say that the work in hand would differ if these files or folders changed, appeared or went."""
    if consulted := _consulted.get():
        for path in paths:
            consulted.add(path)


def read_bytes(path: Path, limit: int) -> bytes:
    """Return a file's content, unpacked if its name ends in `.gz`. More than `limit` bytes are refused."""
    depend_on(path)
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(limit + 1)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise CpnError(f"cannot read {path}: {_reason(error)}") from None
    if len(content) > limit:
        raise TooLarge(f"{path} is larger than the limit of {limit // MEGABYTE} MB for this kind of file")
    return content


def read_text(path: Path, limit: int) -> str:
    """Return the text of a UTF-8, UTF-16 or Windows-1252 file, with plain line ends."""
    return decoded(read_bytes(path, limit), path)


def decoded(content: bytes, path: Path) -> str:
    """Return what `read_text` would, if the file at `path` had this content."""
    # The high threshold keeps a file from being turned down for looking unlike prose.
    readings = from_bytes(content, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    # Valid UTF-8 is UTF-8, even where a mix of scripts scores worse than its garbled Windows-1252 reading.
    text = max(readings, key=lambda reading: "utf_8" in reading.could_be_from_charset, default=None)
    if text is None:
        raise CpnError(f"{path} is not a text file; save it as UTF-8")
    return str(text).replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block succeeds. Otherwise `path` is untouched."""
    target = Path(os.path.realpath(path))
    scratch = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
    try:
        try:
            yield scratch
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise CpnError(f"cannot write {path}: {_reason(error)}") from None


def write_text(path: Path, text: str, limit: int | None = None) -> None:
    """Replace a file atomically with UTF-8 text, packed if its name ends in `.gz`."""
    content = text.encode()
    if limit and len(content) > limit:
        raise TooLarge(f"{path} would be larger than the limit of {limit // MEGABYTE} MB for this kind of file")
    with replacing(path) as scratch:
        scratch.write_bytes(gzip.compress(content, 6, mtime=0) if path.suffix.lower() == ".gz" else content)


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CpnError(f"cannot create the folder {folder}: {_reason(error)}") from None


def _reason(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error).lower()
