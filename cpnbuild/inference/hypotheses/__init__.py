"""Inference for many diseases, by weighing a set of hypotheses. Importing this package imports numba."""

from cpnbuild.inference.hypotheses.answers import Weighed
from cpnbuild.inference.hypotheses.method import Hypotheses, Metropolis

__all__ = ["Hypotheses", "Metropolis", "Weighed"]
