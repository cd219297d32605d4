"""Diseases: independent or mutually exclusive, with or without severities."""

from __future__ import annotations

import math

from pydantic import Field

from cpnbuild import (
    Builder,
    CpnError,
    DiseaseRole,
    Distribution,
    Explicit,
    Feature,
    Node,
    Prior,
    Probability,
    Ref,
    Shares,
    When,
    suggestion,
    tables,
)
from cpnbuild_features.roles import Weighted

ABSENT, PRESENT, NONE = "absent", "present", "none"


class ExclusiveGroup(Feature):
    """Diseases of which a patient has at most one. Each names it as its `group`."""

    which = Node("")

    def build(self, net: Builder) -> None:
        members = [disease for disease in net.features(Disease) if disease.group is self]
        if not members:
            raise CpnError(f"no disease is in this group; give each member the field group = {self.name}")
        prior = exclusive_prior([disease.prevalence for disease in members])
        net.define(self.which, (NONE, *(disease.name for disease in members)), Prior(prior))


def exclusive_prior(prevalences: list[float]) -> list[float]:
    """Return the probability of no disease, and then of each."""
    total = math.fsum(prevalences)
    if total > 1 + tables.ROW_TOLERANCE:
        raise CpnError(f"the prevalences of mutually exclusive diseases sum to {total:.8g}, which is more than 1")
    # Prevalences that sum to 1 leave no room for health, not a rounding error's worth.
    return [1 - total if total < 1 - 1e-12 else 0.0, *prevalences]


class Disease(Weighted):
    """A disease, `absent` or `present`, or absent or at one of its severities."""

    prevalence: Probability = Field(description="among the patients that this site sees")
    severities: Shares | None = Field(default=None, description="the share of each severity among those who have it")
    group: Ref[ExclusiveGroup] | None = Field(default=None, description="the diseases that it excludes")
    status = Node("")

    @property
    def present(self) -> When:
        """The condition that the patient has it, at any severity."""
        if self.group and not self.severities:
            # Signs then have the group as one parent, not each member as a parent of its own.
            return self.group.which.is_(self.name)
        return self.status.is_(*self._shares)

    def at(self, severity: str) -> When:
        """Return the condition that the patient has it at one severity."""
        if severity not in (self.severities or ()):
            raise CpnError(f"{self.name} has no severity named {severity}{suggestion(severity, self.severities or ())}")
        return self.status.is_(severity)

    @property
    def _shares(self) -> dict[str, float]:
        return self.severities or {PRESENT: 1.0}

    def _row(self, chance: float) -> list[float]:
        return [1 - chance, *(chance * share for share in self._shares.values())]

    def _switch(self, members: tuple[str, ...]) -> tables.Table:
        return tables.Switch(len(members), members.index(self.name), self._row(0.0), self._row(1.0))

    def build(self, net: Builder) -> None:
        distribution: Distribution = Prior(self._row(self.prevalence))
        if self.group:
            distribution = Explicit([self.group.which], lambda which: self._switch(which.states))
        role = DiseaseRole((ABSENT,), self.weight)
        states = (ABSENT, *self._shares)
        net.define(self.status, states, distribution, role=role, label=self.label, description=self.description)
