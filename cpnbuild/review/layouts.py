"""What differs in how two sites read their case files."""

from __future__ import annotations

from collections.abc import Mapping

from cpnbuild.network import CaseLayout, Code
from cpnbuild.network.layout import code_key
from cpnbuild.network.spelling import fold


def layout_changes(before: CaseLayout, after: CaseLayout, renamed: Mapping[str, str]) -> tuple[str, ...]:
    """Return a sentence for each rule that only one site has. Order and letter case are no difference."""
    old, new = _rules(before, renamed), _rules(after, {})
    return (
        *(f"No longer: {words}" for key, words in old.items() if key not in new),
        *(f"Now: {words}" for key, words in new.items() if key not in old),
    )


def _rules(layout: CaseLayout, names: Mapping[str, str]) -> dict[object, str]:
    rules: dict[object, str] = dict(_code_rule("every column", code) for code in layout.missing)
    for column in layout.columns:
        variable = names.get(column.variable, column.variable)
        if fold(column.title) != fold(variable) or column.unit:
            words = f"the column {column.title} holds {variable}" + f", in {column.unit}" * bool(column.unit)
            rules["column", fold(column.title), variable, column.unit] = words
        rules.update(_code_rule(variable, code) for code in column.codes)
    for title in layout.unread:
        rules["unread", fold(title)] = f"the column {title} is not read"
    if titles := layout.headerless:
        rules["headerless", *map(fold, titles)] = f"a file with no header has the columns {', '.join(titles)}"
    return rules


def _code_rule(where: str, code: Code) -> tuple[object, str]:
    return ("code", where, code_key(code.text), code.state), f"{code.text} means {code.state or 'unknown'} in {where}"
