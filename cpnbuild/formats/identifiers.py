"""Stand-ins for the names that a format forbids."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

_SPELLED_OUT = {"<=": "le_", ">=": "ge_", "≤": "le_", "≥": "ge_", "<": "lt_", ">": "gt_", "&": "_and_", "+": "_plus"}
_SPELLED_OUT |= {"æ": "ae", "ø": "oe", "å": "aa", "Æ": "Ae", "Ø": "Oe", "Å": "Aa", "ß": "ss"}
_SYMBOL = re.compile("|".join(map(re.escape, _SPELLED_OUT)))


@dataclass(frozen=True, slots=True)
class Spelling:
    """What one format allows as one kind of name. Any mended name must be legal with `prefix` before it."""

    legal: re.Pattern[str]
    """Matches the whole of a name that can stay as it is."""
    forbidden: re.Pattern[str]
    """Matches each stretch of any other name that must become an underscore."""
    prefix: str
    ignore_case: bool = False
    """Whether names that differ only in letter case clash."""

    def identifiers(self, names: Sequence[str]) -> tuple[str, ...]:
        """Return a distinct, legal identifier for each of these distinct names. Legal names keep their spelling.

        >>> words = Spelling(re.compile(r"[a-z][a-z0-9_]*"), re.compile(r"[^a-z0-9_]+"), "s")
        >>> words.identifiers(["<5", "0-5", "very low", "very_low"])
        ('lt_5', 's0_5', 'very_low_2', 'very_low')
        """
        key = str.lower if self.ignore_case else str
        owners = {key(name): name for name in reversed(names) if self.legal.fullmatch(name)}
        tried: dict[str, int] = {}
        identifiers = []
        for name in names:
            identifier = name
            if owners.get(key(name)) != name:
                identifier = stem = self._mended(name)
                while key(identifier) in owners:
                    tried[key(stem)] = count = tried.get(key(stem), 1) + 1
                    identifier = self._mended(f"{stem}_{count}")
                owners[key(identifier)] = name
            identifiers.append(identifier)
        return tuple(identifiers)

    def _mended(self, name: str) -> str:
        letters = unicodedata.normalize("NFKD", _SYMBOL.sub(lambda symbol: _SPELLED_OUT[symbol[0]], name))
        plain = self.forbidden.sub("_", "".join(letter for letter in letters if not unicodedata.combining(letter)))
        return plain if self.legal.fullmatch(plain) else self.prefix + plain
