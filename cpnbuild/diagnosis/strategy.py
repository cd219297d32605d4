"""How a work-up is run: its policy, its process, and when it stops."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields, replace
from typing import Any

from cpnbuild.errors import CpnError, suggestion

POLICIES = ("information", "joint-information", "greedy", "random", "search")
PROCESSES = ("diags-1", "diags-2", "mixed")


@dataclass(frozen=True)
class Strategy:
    """See docs/diagnosis.md for the policies and processes."""

    policy: str = "information"
    process: str = "diags-1"
    lambda_p: float = 1.0
    """The weight of disease polarisation, for `greedy` and `search`."""
    lambda_c: float = 0.0
    """The weight of cost, for every policy but `random`."""
    steps: int = 10
    threshold: float | None = None
    """Stop once some disease is this probable."""
    budget: float | None = None
    batch: int = 4
    """In the `mixed` process, this many of the steps come last, ordered at once."""
    expectation: bool = False
    """Whether `greedy` averages over a test's results, and does not suppose the likeliest."""
    proposals: int = 30
    """How many sequences `search` tries."""
    outcomes: int = 128
    """An information panel averages over at most this many combinations of its results, sampled if there are more."""

    def __post_init__(self) -> None:
        for what, value, choices in (("policy", self.policy, POLICIES), ("process", self.process, PROCESSES)):
            if value not in choices:
                raise CpnError(f"no {what} named {value}{suggestion(value, choices)}")
        for name in ("lambda_p", "lambda_c", "steps", "budget", "batch", "proposals"):
            if not 0 <= (getattr(self, name) or 0) < math.inf:
                raise CpnError(f"{name} must be a number of 0 or more, not {getattr(self, name):g}")
        if self.outcomes < 1:
            raise CpnError("outcomes must be at least 1")
        if self.threshold is not None:
            check_threshold(self.threshold)

    def varied(self, text: str) -> Strategy:
        """Return this strategy with the changes in `POLICY` or `POLICY:option=value,...`.

        >>> Strategy(steps=8).varied("greedy:lambda_c=0.1,process=diags-2")  # doctest: +ELLIPSIS
        Strategy(policy='greedy', process='diags-2', lambda_p=1.0, lambda_c=0.1, steps=8, ...)
        """
        policy, _, options = text.partition(":")
        kinds = {field.name: str(field.type).split()[0] for field in fields(self) if field.name != "policy"}
        changes: dict[str, Any] = {}
        for option in filter(None, options.split(",")):
            name, _, value = (part.strip() for part in option.partition("="))
            name = name.replace("-", "_")
            if name not in kinds:
                raise CpnError(f"a policy has no option named {name}{suggestion(name, kinds)}")
            try:
                changes[name] = _READERS[kinds[name]](value)
            except (KeyError, ValueError):
                raise CpnError(f"{name} cannot be {value!r} in {text}; write it as in greedy:lambda_c=0.1") from None
        return replace(self, policy=policy.strip(), **changes)


_READERS: dict[str, Any] = {"str": str, "int": int, "float": float, "bool": {"yes": True, "no": False}.__getitem__}


def check_threshold(threshold: float) -> None:
    if not 0 < threshold <= 1:
        raise CpnError(f"a threshold is a probability above 0, such as 0.9, not {threshold:g}")
