"""`extends`, `remove` and `like`: laying blocks of the same name over each other."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Sequence

from cpnbuild.errors import Problems, TooLarge, suggestion
from cpnbuild.language.syntax import MOST_NESTING, Assignment, ListValue, MapValue, ParameterObject, Value, Word

MOST_BLOCKS = 200_000
MOST_VALUES = 2_000_000

_Layers = list[ParameterObject]
"""The texts of one block, each to be laid over those before it."""


def merge(files: Sequence[ParameterObject], problems: Problems) -> ParameterObject:
    """Return one ParameterObject for a chain of files, base first. It has no templates and nothing to remove."""
    return _Merger(problems).merge(list(files), ChainMap())


class _Merger:
    def __init__(self, problems: Problems) -> None:
        self.problems = problems
        self.count = 0
        self.values = 0

    def merge(self, layers: _Layers, outer: ChainMap[str, _Layers]) -> ParameterObject:
        self.count += len(layers)
        if self.count > MOST_BLOCKS or len(outer.maps) > MOST_NESTING + 1:
            raise TooLarge(
                f"the site grows past the limit of {MOST_BLOCKS:,} blocks, nested {MOST_NESTING} deep",
                layers[0].location,
            )
        fields: dict[str, Assignment] = {}
        children: dict[str, _Layers] = {}
        scope = outer.new_child()  # it keeps removed blocks too, so that their copies survive them
        for layer in layers:
            for removal in layer.removals:
                self._remove(removal, fields, children)
            self._count_values(layer)
            self._check_unit(layer, fields, layers)
            fields = _overlaid(fields, layer.fields)
            self._check_spelling(layer, children)
            for block in layer.blocks:
                earlier = scope[block.name] = children.setdefault(block.name, [])
                if self._same_kind(block, earlier):
                    earlier.append(block)
        blocks = tuple(
            self.merge(self._with_original(texts, scope), scope)
            for texts in children.values()
            if not any(text.template for text in texts)
        )
        last = layers[-1]
        first = next(layer for layer in layers if layer.name == last.name)
        return ParameterObject(kind=last.kind, name=last.name, fields=fields, blocks=blocks, location=first.location)

    def _count_values(self, layer: ParameterObject) -> None:
        self.values += len(layer.blocks) + sum(_size(field.value) for field in layer.fields.values())
        if self.values > MOST_VALUES:
            raise TooLarge(f"the site grows past the limit of {MOST_VALUES:,} values", layer.location)

    def _check_spelling(self, layer: ParameterObject, inherited: dict[str, _Layers]) -> None:
        """A block meant to change an inherited one must not become a new one through its letter case."""
        folded = {name.casefold(): name for name in inherited} if layer.blocks else {}
        for block in layer.blocks:
            if block.name not in inherited and (name := folded.get(block.name.casefold())):
                self.problems.add(
                    f"{block.name} differs from the inherited {name} only in letter case; did you mean {name}?",
                    block.location,
                )

    def _check_unit(self, layer: ParameterObject, inherited: dict[str, Assignment], layers: _Layers) -> None:
        """A new unit would change the meaning of inherited bare numbers, in other blocks too. A Column has none."""
        old, new = inherited.get("unit"), layer.fields.get("unit")
        if old is None or new is None or layer.kind == "Column":
            return
        was, now = (getattr(each.value, "text", "") for each in (old, new))
        if was != now and any(each.name == layer.name and each.fields.get("unit") is old for each in layers):
            self.problems.add(
                f"the inherited numbers for {layer.name} are in {was}, and would be read as {now}; keep the unit and "
                f"write {now} after each new number, or say remove {layer.name}.unit and restate them all",
                new.location,
            )

    def _same_kind(self, block: ParameterObject, earlier: _Layers) -> bool:
        if earlier and earlier[0].kind != block.kind:
            self.problems.add(
                f"{earlier[0].name} is a {earlier[0].kind} at {earlier[0].location}, not a {block.kind}", block.location
            )
            return False
        return True

    def _with_original(self, layers: _Layers, scope: ChainMap[str, _Layers]) -> _Layers:
        """Put the layers of the block that this one is `like` underneath its own."""
        chain = [layers]
        while like := next((layer.like for layer in reversed(chain[0]) if layer.like), None):
            original = scope.get(like.text)
            if original is None:
                self.problems.add(f"no block named {like.text}{suggestion(like.text, scope)}", like.location)
                break
            if any(original is link for link in chain) or len(chain) > MOST_NESTING:
                self.problems.add(
                    f"{layers[0].name} is like itself, or like a chain of over {MOST_NESTING} blocks", like.location
                )
                break
            if not self._same_kind(layers[0], original):
                break
            chain.insert(0, original)
        return [layer for link in chain for layer in link]

    def _remove(self, removal: Word, fields: dict[str, Assignment], children: dict[str, _Layers]) -> None:
        path = removal.text
        head, _, rest = path.partition(".")
        inherited = fields[head].value if head in fields else None
        if path in children:
            del children[path]
        elif path in fields:
            del fields[path]
        elif head in children:
            last = children[head][-1]
            inner = Word(text=rest, location=removal.location)
            children[head].append(
                ParameterObject(kind=last.kind, name=last.name, removals=(inner,), location=last.location)
            )
        elif isinstance(inherited, MapValue) and rest in inherited.items:
            kept = {key: item for key, item in inherited.items.items() if key != rest}
            fields[head] = Assignment(
                value=MapValue(items=kept, location=inherited.location), location=fields[head].location
            )
        else:
            names = (
                [f"{head}.{key}" for key in inherited.items]
                if isinstance(inherited, MapValue)
                else [*children, *fields]
            )
            self.problems.add(f"nothing named {path} is inherited here{suggestion(path, names)}", removal.location)


def _size(value: Value) -> int:
    if isinstance(value, MapValue):
        return 1 + sum(_size(item.value) for item in value.items.values())
    return 1 + sum(map(_size, value.items)) if isinstance(value, ListValue) else 1


def _overlaid(inherited: dict[str, Assignment], own: dict[str, Assignment]) -> dict[str, Assignment]:
    """A value replaces the one it inherits, except that maps merge key by key."""
    merged = inherited | own
    for name in inherited.keys() & own.keys():
        old, new = inherited[name].value, own[name].value
        if isinstance(old, MapValue) and isinstance(new, MapValue):
            value = MapValue(items=_overlaid(old.items, new.items), location=new.location)
            merged[name] = Assignment(value=value, location=own[name].location)
    return merged
