"""The internal form of a Structured Parameter. Every part knows where it was written."""

from __future__ import annotations

from pydantic import BaseModel, ConfigDict, InstanceOf

from cpnbuild.errors import Location

MOST_NESTING = 32


class _Written(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    location: InstanceOf[Location]


class Word(_Written):
    """A name, or text in quotes."""

    text: str


class Number(_Written):
    """`165 mm`, `8 %` or `58.8 (4.2) m/s`."""

    text: str
    number: float
    sd: float | None = None
    unit: str = ""


class EntryName(_Written):
    """`table LNLW.SEVERITY` or `model SENSORY.CV`."""

    kind: str
    name: str


class ListValue(_Written):
    items: tuple[Value, ...]


class MapValue(_Written):
    items: dict[str, Assignment]


Value = Word | Number | EntryName | ListValue | MapValue


class Assignment(_Written):
    """A field, or one item of a map. Its location is that of its name."""

    value: Value


class ParameterObject(_Written):
    """One block, `Kind name { ... }`, or a whole file, whose kind and name are empty."""

    kind: str = ""
    name: str = ""
    fields: dict[str, Assignment] = {}
    blocks: tuple[ParameterObject, ...] = ()
    removals: tuple[Word, ...] = ()
    like: Word | None = None
    template: bool = False
    extends: tuple[Word, ...] = ()
    libraries: tuple[Word, ...] = ()
