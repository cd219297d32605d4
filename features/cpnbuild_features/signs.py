"""Signs, and the interaction factors that tie them to diseases (Ramezanpour and Mashaghi 2018)."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from cpnbuild import (
    Builder,
    Coupled,
    CpnError,
    Distribution,
    Exactly,
    Feature,
    FindingRole,
    Location,
    LogOdds,
    Node,
    Noisy,
    Norm,
    Probability,
    Quantity,
    Ref,
    Scale,
    Shares,
    When,
    listing,
    placing,
    state_spaces,
    suggestion,
    tables,
)
from cpnbuild_features.diseases import ABSENT, PRESENT, Disease
from cpnbuild_features.roles import Priced

Appearance = Probability | Shares | Norm
"""How a sign looks in some patients: P(present), a probability for each state, or a measurement's mean (SD)."""

_NORMAL = {ABSENT, "negative", "neg", "no", "normal", "none", "false", "clear"}
_ABNORMAL = {PRESENT, "positive", "pos", "yes", "abnormal", "true"}


class Sign(Priced):
    """A symptom, sign or test result: `absent` or `present`, one of several states, or a measurement."""

    baseline: Appearance = Field(description="how it appears with no disease")
    baseline_with: dict[Ref[Sign], Probability] = Field(
        default={}, description="the probability that it and another sign are both present with no disease"
    )
    states: tuple[str, ...] = Field(default=(), description="its states, from the lowest or normal one up")
    combine: Literal["logistic", "noisy_or"] = Field(
        default="logistic", description="how several diseases act together"
    )
    max_parents: int | None = Field(
        default=None, ge=2, description="split a noisy_or with more causes into a join tree"
    )
    cuts: tuple[Quantity, ...] = Field(default=(), description="the cut points that make a measurement's states")
    possible: tuple[Quantity, ...] = Field(
        default=(), description="the lowest and highest measurement a patient can have"
    )
    unit: str = Field(default="", description="a measurement's unit")
    spread: Literal["normal", "log_normal"] = Field(default="normal", description="what a mean (SD) describes")
    observed = Node("")

    def build(self, net: Builder) -> None:
        scale = self._scale()
        if len(self.state_names) < 2:
            raise CpnError("a sign needs at least two states", self.where("states" if self.states else "baseline"))
        if self.combine == "noisy_or":
            self._check_normal_is_first()
        with placing(self.where("baseline")):
            baseline = self.row(self.baseline, partial(self.where_key, "baseline"))
            if self.combine == "logistic":
                tables.logits(baseline)  # refuses 0 and 1 here, where the place is known
        distribution: Distribution = LogOdds(baseline) if self.combine == "logistic" else Noisy(baseline)
        if group := net.once(_groups).get(self):
            distribution = group.distribution(self.observed)
            group.state(net, [self.observed], baseline[1], location=self.where("baseline"))
        for pair in self.pairs():
            pair.state(net, when=())
        net.define(
            self.observed,
            self.state_names,
            distribution,
            max_parents=self.max_parents,
            scale=scale,
            unit=self._unit,
            role=self._role(),
            label=self.label,
            description=self.description,
        )

    def _role(self) -> FindingRole | None:
        return self.role()

    def pairs(self) -> list[Pair]:
        return [
            Pair(self, other, both, self.where("baseline_with", other)) for other, both in self.baseline_with.items()
        ]

    def check_pairable(self) -> None:
        """Refuse a sign of which "both are present" cannot be said."""
        states = self.state_names
        if self.combine != "logistic":
            raise CpnError(f"{self.name} is a noisy_or, and only logistic signs can be paired; remove its combine")
        if len(states) != 2:
            raise CpnError(
                f"{self.name} has the states {listing(states)}, and only signs with two can be paired; "
                "merge its states into two, or drop the pair"
            )
        try:
            self.row(0.5)
        except CpnError:
            raise CpnError(
                f"a pair needs to know whether {listing(states, 'or')} means that {self.name} is present; "
                "give it the field states = [NORMAL, ABNORMAL], in that order"
            ) from None

    @property
    def state_names(self) -> tuple[str, ...]:
        if self.states:
            return self.states
        if self.cuts:
            return tuple(state_spaces.interval_labels(self._numbers("cuts")))
        if isinstance(self.baseline, dict) and set(self.baseline) != {ABSENT, PRESENT}:
            return tuple(self.baseline)
        return ABSENT, PRESENT

    def row(
        self, appearance: Appearance, where_state: Callable[[str], Location | None] = lambda _: None
    ) -> list[float]:
        """Return a probability for each of the sign's states."""
        states = self.state_names
        if isinstance(appearance, Norm):
            return self._binned(appearance)
        if isinstance(appearance, dict):
            for unknown in (state for state in appearance if state not in states):
                raise CpnError(
                    f"{self.name} has no state named {unknown}{suggestion(unknown, states)}", where_state(unknown)
                )
            return [appearance.get(state, 0.0) for state in states]
        if len(states) != 2:
            raise CpnError(f"{self.name} has the states {listing(states)}; give each its probability, in {{ }}")
        self._check_normal_is_first()
        if not (self.states or states[0].casefold() in _NORMAL or states[1].casefold() in _ABNORMAL):
            raise CpnError(
                f"one number could be the probability of {listing(states, 'or of')}; "
                f"give {self.name} the field states = [NORMAL, ABNORMAL], or give each state its own, in {{ }}"
            )
        return [1 - appearance, appearance]

    def _check_normal_is_first(self) -> None:
        """One number is the probability of the second state, and a noisy-OR moves a sign away from the first."""
        first, *rest = (state.casefold() for state in self.state_names)
        if first not in _NORMAL and (first in _ABNORMAL or rest[-1] in _NORMAL):
            raise CpnError(
                f"the states of {self.name} are {listing(self.state_names)}, but "
                + (
                    "a noisy_or needs the normal one first"
                    if self.combine == "noisy_or"
                    else "one number is the probability of the second; list the normal one first, or use { }"
                ),
                self.where("states" if self.states else "baseline"),
            )

    def _binned(self, written: Norm) -> list[float]:
        if not self.cuts:
            raise CpnError(f"a mean (SD) describes a measurement, so {self.name} needs cuts")
        if self._unit and not (self.unit or written.unit):
            raise CpnError(f"give this its unit, or {self.name} the field unit = {self._unit}")
        if written.unit and not self._unit:
            raise CpnError(f"this is in {written.unit}, but {self.name} has no unit; give it the field unit")
        norm, cuts, (lowest, highest) = written.to(self._unit), self._numbers("cuts"), self._range()
        if not lowest <= norm.mean <= highest:
            raise CpnError(
                f"a mean of {norm.mean:g} is outside the possible range of {self.name}, {lowest:g} to {highest:g}"
            )
        if self.spread == "normal":
            row = tables.binned_normal(cuts, norm.mean, norm.sd)
        elif min(norm.mean, *cuts) > 0:
            median, log_sd = tables.log_moments(norm.mean, norm.sd)
            row = tables.binned_normal(np.log(cuts), np.log(median), log_sd)
        else:
            raise CpnError("a log_normal measurement needs a mean and cut points above 0")
        return [max(float(probability), 1e-300) for probability in row]  # a far tail is rare, not impossible

    @property
    def _unit(self) -> str:
        written = [*self.cuts, *self.possible, *[self.baseline] * isinstance(self.baseline, Norm)]
        return self.unit or next(filter(None, (getattr(number, "unit", "") for number in written)), "")

    def _numbers(self, field: Literal["cuts", "possible"]) -> list[float]:
        quantities: tuple[Quantity, ...] = getattr(self, field)
        if not self.unit and self._unit and not all(quantity.unit for quantity in quantities):
            raise CpnError(f"give each number its unit, or the sign the field unit = {self._unit}", self.where(field))
        numbers = []
        for index, quantity in enumerate(quantities):
            with placing(self.where(field, index)):
                numbers.append(quantity.to(self._unit))
        return numbers

    def _range(self) -> list[float]:
        if len(self.possible) != 2:
            message = "a measurement needs the range that a patient can have, as in possible = [25, 45]"
            raise CpnError(message, self.where("possible"))
        return self._numbers("possible")

    def _scale(self) -> Scale | None:
        if not self.cuts:
            for field in sorted({"possible", "unit", "spread"} & self.model_fields_set):
                raise CpnError(f"{field} is for a measurement, which needs cuts", self.where(field))
            return None
        if len(self.state_names) != len(self.cuts) + 1:
            raise CpnError(f"{len(self.cuts)} cut points make {len(self.cuts) + 1} states", self.where("states"))
        for state in (state for state in self.states if re.fullmatch(r"[-+]?[\d.]+", state)):
            raise CpnError(
                f"a finding of {state} could be this state or a measurement; name it in words", self.where("states")
            )
        lowest, highest = self._range()
        cuts = tuple(self._numbers("cuts"))
        with placing(self.where("baseline")):
            norm = self.baseline.to(self._unit) if isinstance(self.baseline, Norm) else None
        with placing(self.where("cuts")):
            return Scale(cuts, lowest, highest, (norm.mean, norm.sd) if norm else None)


class HiddenState(Sign):
    """A state between diseases and signs, such as ischaemia. It is neither in the differential nor a test."""

    # As class variables these are no longer fields, so a site cannot price what nobody can order.
    cost: ClassVar[float] = 0.0  # type: ignore[misc]
    available: ClassVar[bool] = False  # type: ignore[misc]
    group: ClassVar[str] = ""  # type: ignore[misc]
    repeat_cost: ClassVar[None] = None  # type: ignore[misc]

    def _role(self) -> None:
        return None


class InteractionFactor(Feature):
    """How signs appear with exactly one disease or `given` state, or exactly a pair. The couplings are fitted."""

    diseases: Annotated[tuple[Ref[Disease], ...], Field(max_length=2)] = ()
    given: dict[Ref[Sign], str] = Field(
        default={}, description="a state of a HiddenState or another sign that acts as a disease does"
    )
    signs: dict[Ref[Sign], Appearance]
    both_present: dict[Ref[Sign], dict[Ref[Sign], Probability]] = Field(
        default={}, description="the probability that two signs are both present, as in { fever: { cough: 75 % } }"
    )
    severities: dict[Ref[Disease], str] = Field(
        default={}, description="limits the factor to one severity of a disease"
    )

    def build(self, net: Builder) -> None:
        if not 1 <= len(self.diseases) + len(self.given) <= 2:
            raise CpnError(
                "a factor needs one or two causes in all, as in diseases = [flu] or given = { fever: present }",
                self.where("given" if self.given else "diseases"),
            )
        if len(self.diseases) == 2 and self.diseases[0].group and self.diseases[0].group is self.diseases[1].group:
            raise CpnError("these diseases exclude each other, so no patient has both", self.where("diseases"))
        for stray in (disease for disease in self.severities if disease not in self.diseases):
            raise CpnError(f"{stray.name} is not one of this factor's diseases", self.where_key("severities", stray))
        when = [self._condition(disease) for disease in self.diseases]
        for cause, state in self.given.items():
            if state not in cause.state_names:
                message = f"{cause.name} has no state named {state}{suggestion(state, cause.state_names)}"
                raise CpnError(message, self.where("given", cause))
            if cause in self.signs:
                raise CpnError(f"{cause.name} cannot be a cause of itself", self.where_key("signs", cause))
            when.append(cause.observed.is_(state))
        groups = net.once(_groups)
        for sign, appearance in self.signs.items():
            with net.reporting(place := self.where("signs", sign)):
                row = sign.row(appearance, partial(self.where_key, "signs", sign))
                if sign in groups:
                    groups[sign].state(net, [sign.observed], row[1], when, place)
                else:
                    net.influence(sign.observed, Exactly(row, when), place)
        for pair in self.pairs():
            pair.state(net, when)

    def pairs(self) -> list[Pair]:
        return [
            Pair(one, other, both, self.where("both_present", one, other))
            for one, others in self.both_present.items()
            for other, both in others.items()
        ]

    def _condition(self, disease: Disease) -> When:
        with placing(self.where("severities", disease)):
            return disease.at(self.severities[disease]) if disease in self.severities else disease.present


class Pair(NamedTuple):
    """A stated probability that two signs are both present."""

    one: Sign
    other: Sign
    both: float
    location: Location | None

    def check(self) -> None:
        if self.one is self.other:
            raise CpnError(f"a pair needs two different signs, but this names {self.one.name} twice")
        self.one.check_pairable()
        self.other.check_pairable()

    def state(self, net: Builder, when: Sequence[When]) -> None:
        groups = net.once(_groups)
        with net.reporting(self.location):
            self.check()
            groups[self.one].state(net, [self.one.observed, self.other.observed], self.both, when, self.location)


def _groups(net: Builder) -> dict[Sign, Coupled]:
    """Return the group of each sign that is in a pair: all the signs that a chain of pairs ties it to."""
    members: dict[Sign, frozenset[Sign]] = {}
    groups: dict[Sign, Coupled] = {}
    stating: list[Sign | InteractionFactor] = [*net.features(Sign), *net.features(InteractionFactor)]
    for pair in (pair for feature in stating for pair in feature.pairs()):
        try:
            pair.check()
        except CpnError:
            continue  # the feature that states it reports it
        tied = frozenset(sign for end in (pair.one, pair.other) for sign in members.get(end, [end]))
        group = Coupled([sign.observed for sign in sorted(tied, key=net.path)], pair.location)
        members.update(dict.fromkeys(tied, tied))
        groups.update(dict.fromkeys(tied, group))
    return groups
