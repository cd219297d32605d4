"""A block's values as they stand after `extends` and `like`, each with the line that set it."""

from __future__ import annotations

from cpnbuild.errors import Location
from cpnbuild.language import EntryName, ListValue, MapValue, Number, ParameterObject, Value, Word
from cpnbuild.network import Setting


def settings_by_place(block: ParameterObject) -> dict[Location, tuple[Setting, ...]]:
    """Return the settings inside the block, and inside each of its values, by where that is written."""
    found: dict[Location, tuple[Setting, ...]] = {}

    def visit(value: Value, keys: tuple[str, ...]) -> tuple[Setting, ...]:
        if isinstance(value, MapValue):
            inside = tuple(each for key, item in value.items.items() for each in visit(item.value, (*keys, key)))
        else:
            norm = (value.number, value.sd, value.unit) if isinstance(value, Number) and value.sd else None
            inside = (Setting(keys, _text(value), value.location, norm),)
        found[value.location] = inside
        return inside

    found[block.location] = tuple(each for name, field in block.fields.items() for each in visit(field.value, (name,)))
    return found


def _text(value: Value) -> str:
    if isinstance(value, Number) and value.sd is not None:
        return f"{value.number:.12g} ({value.sd:.12g}) {value.unit}".rstrip()
    if isinstance(value, Word | Number):
        return value.text
    if isinstance(value, EntryName):
        return f"{value.kind} {value.name}"
    if isinstance(value, ListValue):
        return f"[{', '.join(map(_text, value.items))}]"
    return "{ " + ", ".join(f"{key}: {_text(item.value)}" for key, item in value.items.items()) + " }"
