"""Which of a site's values stand behind a construction step."""

from __future__ import annotations

from dataclasses import replace

from cpnbuild.builder.feature import Feature, owned_fields
from cpnbuild.errors import Location
from cpnbuild.network import Setting


class Provenance:
    """The settings of one feature, gathered once for all its steps."""

    def __init__(self, feature: Feature) -> None:
        self._feature = feature
        self._whole = feature.settings_at(feature.where())
        self._plain = tuple(each for each in self._whole if len(each.keys) == 1)
        self._parts = {child.where(): child for child in feature.children()}
        for field in owned_fields(type(feature)):
            # A block that its owner holds only one of, such as Findings, is more of the owner's fields.
            if isinstance(part := getattr(feature, field), Feature) and part.nested:
                self._whole += _prefixed(part)

    def of_definition(self, place: Location | None) -> tuple[Setting, ...]:
        """Return the block's settings, and those of the block inside it that the definition is placed at."""
        return self._whole + _prefixed(self._parts[place]) if place in self._parts else self._whole

    def of_influence(self, place: Location | None) -> tuple[Setting, ...]:
        """Return the value at this place, with the fields that are not maps, which say when it applies."""
        own = self._feature.settings_at(place)
        return own if place == self._feature.where() else own + tuple(each for each in self._plain if each not in own)


def _prefixed(part: Feature) -> tuple[Setting, ...]:
    return tuple(replace(each, keys=(part.name, *each.keys)) for each in part.settings_at(part.where()))
