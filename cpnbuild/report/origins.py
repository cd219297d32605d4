"""Where a site's numbers come from: its files, what each of its own files overrides, and the library."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.console import RenderableType

from cpnbuild import formats
from cpnbuild.errors import Location, Problems, listing
from cpnbuild.language import ParameterObject, Word, merge
from cpnbuild.network import Network, Setting
from cpnbuild.report.review import bundled_name, difference_tables
from cpnbuild.report.terminal import table, text
from cpnbuild.review import diff
from cpnbuild.site import Site, describe
from cpnbuild.site.settings import settings_by_place
from cpnbuild.site.sources import read_library, written_path
from cpnbuild.tables import Entry

_OVERRIDE_COLUMNS = ["Setting", "Here", "At", "Replaces", "From"]
_MOST_ENTRIES_NAMED = 30
_Blocks = dict[str, ParameterObject]


def override_parts(site: Site, network: Network) -> list[RenderableType]:
    """Return the files, and what changes in the last of them and in each other one that is not bundled."""
    parts: list[RenderableType] = []
    for count, file in reversed(list(enumerate(site.chain, 1))):
        name = _file_name(site, file.location.file)
        bases = listing((word.text for word in file.extends), most=len(file.extends))
        own = file is site.chain[-1] or not bundled_name(file.location.file)
        parts.append(f"{name} extends {bases or 'no other site'}.")
        if own and file.extends:
            rows = list(_overrides(site, site.chain[:count]))
            parts.append(table(f"What {name} changes", _OVERRIDE_COLUMNS, rows) if rows else "It changes no setting.")
        if own and file.libraries:
            parts += _library_overrides(site, site.chain[:count])
    for block in site.parameters.blocks:
        word = block.fields["file"].value if "file" in block.fields else None
        if isinstance(word, Word) and formats.is_network_file(written_path(word)):
            difference = diff(formats.read_network(written_path(word)), network)
            parts += difference_tables(difference, word.text, site.path.name, top=len(network) + 10)
    return parts


def library_parts(site: Site) -> list[RenderableType]:
    """The site must have been built, which is how its library learns what is used."""
    by_source: dict[str, list[Entry]] = {}
    for name in sorted(site.library.used):
        by_source.setdefault(site.library[name].source, []).append(site.library[name])
    rows = [
        (
            source or "(none stated)",
            listing((entry.name for entry in entries), most=_MOST_ENTRIES_NAMED),
            "\n".join(sorted({_file_name(site, entry.location.file) for entry in entries})),
        )
        for source, entries in by_source.items()
    ]
    if not rows:
        return ["The site uses no entry of the Probability Library."]
    return [table(f"Entries in use: {len(site.library.used):,}", ["Source", "Entries", "Files"], rows)]


def _file_name(site: Site, file: str) -> str:
    """A report travels, so it does not name the folders above its site."""
    return bundled_name(file) or Path(os.path.relpath(file, site.path.parent)).as_posix()


def _place(site: Site, location: Location) -> str:
    return f"{_file_name(site, location.file).removeprefix('structured_params/')}:{location.line}"


def _blocks(outer: ParameterObject, prefix: str = "") -> _Blocks:
    found: _Blocks = {}
    for block in outer.blocks:
        found[prefix + block.name] = block
        found |= _blocks(block, f"{prefix}{block.name}.")
    return found


def _settings(block: ParameterObject | None) -> dict[str, Setting]:
    return {each.name: each for each in settings_by_place(block)[block.location]} if block else {}


def _overrides(site: Site, chain: Sequence[ParameterObject]) -> Iterator[tuple[str, ...]]:
    """Compare the text, not the networks: a base may be an outline that does not build alone."""
    before, after = (_blocks(merge(files, Problems())) for files in (chain[:-1], chain))
    removals = _removals(site, chain[-1])
    for path, block in after.items():
        old, new = _settings(before.get(path)), _settings(block)
        if path not in before:
            yield path, f"a new {block.kind}", _place(site, block.location), "", ""
        for name, setting in new.items():
            # Even a value that is stated again is the site's own, and no longer follows its base.
            if name in old and old[name].location == setting.location:
                continue
            replaced = (old[name].text, _place(site, old[name].location)) if name in old else ("", "")
            if name not in old and path in before:
                replaced = _default(site, block.kind, name)
            yield f"{path}.{name}", setting.text, _place(site, setting.location), *replaced
        for name in (name for name in old if name not in new):
            where = _within(removals, f"{path}.{name}")
            yield f"{path}.{name}", "removed", where, old[name].text, _place(site, old[name].location)
    for path, block in before.items():
        if path not in after and path.rpartition(".")[0] in ("", *after):
            yield path, "removed", _within(removals, path), f"a {block.kind}", _place(site, block.location)


def _removals(site: Site, file: ParameterObject) -> dict[str, str]:
    blocks = {"": file} | {f"{path}.": block for path, block in _blocks(file).items()}
    return {path + word.text: _place(site, word.location) for path, block in blocks.items() for word in block.removals}


def _within(removals: dict[str, str], path: str) -> str:
    return next((place for removed, place in removals.items() if f"{path}.".startswith(f"{removed}.")), "")


def _default(site: Site, kind: str, field: str) -> tuple[str, str]:
    parameters = describe(site.kinds[kind]).parameters if kind in site.kinds else ()
    default = next((each.default for each in parameters if each.name == field), "")
    # A block inside a NetworkFile falls back on what the file says, not on its own default.
    stated = default not in ("", "required") and not getattr(site.kinds[kind], "nested", False)
    return (default, "the default") if stated else ("(not set)", "")


def _library_overrides(site: Site, chain: Sequence[ParameterObject]) -> Iterator[RenderableType]:
    before, after = (read_library(files, Problems()) for files in (chain[:-1], chain))
    for name in sorted(after.added | after.replaced):
        new, old = after[name], before.get(name)
        if old and old.location == new.location:
            continue
        replaced = f"It replaces the one at {_place(site, old.location)}" if old else "It replaces no entry"
        yield text(f"The {new.kind} {name} at {_place(site, new.location)}", "bold")
        yield f"Source: {new.source.rstrip('.')}. {replaced}{f' (source: {old.source})' if old else ''}."
        was, now = _entry_rows(old), _entry_rows(new)
        rows = [(key, now.get(key, "-"), was.get(key, "")) for key in now | was if now.get(key) != was.get(key)]
        yield table("", ["Row", "Here", "Replaces"], rows) if rows else "Its numbers are the same."


def _entry_rows(entry: Entry | None) -> dict[str, str]:
    if not entry:
        return {}
    rows = {
        ", ".join(map(" = ".join, zip(entry.parents, row.key, strict=True))) or "(the only row)": ", ".join(
            f"{column} {number:.10g}" for column, number in zip(entry.columns, row.numbers, strict=True)
        )
        for row in entry.rows
    }
    return rows | ({"(values)": ", ".join(f"{value:.10g}" for value in entry.values)} if entry.values else {})
