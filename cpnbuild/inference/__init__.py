"""Exact inference: plan a junction tree, compile it, and answer for one patient after another."""

from cpnbuild.inference.cells import Cells
from cpnbuild.inference.engine import Engine
from cpnbuild.inference.planning import Plan, plan
from cpnbuild.inference.posterior import Marginal, Posterior

__all__ = ["Cells", "Engine", "Marginal", "Plan", "Posterior", "plan"]
