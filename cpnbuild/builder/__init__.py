"""The Feature Builder: features record construction steps, and one linking pass makes the network."""

from cpnbuild.builder.builder import Builder, link
from cpnbuild.builder.coupling import Coupled
from cpnbuild.builder.distributions import Conditional, Distribution, Explicit, Function, Join, Lookup, Prior
from cpnbuild.builder.feature import Feature, Node, When
from cpnbuild.builder.influences import Cause, Exactly, LogOdds, Noisy, Term
from cpnbuild.builder.linking import Attributes
from cpnbuild.builder.parameters import (
    REFERENCE,
    ModelName,
    NonNegative,
    Norm,
    Positive,
    Probability,
    Quantity,
    Ref,
    Shares,
    TableName,
    Unit,
)

__all__ = [
    "REFERENCE",
    "Attributes",
    "Builder",
    "Cause",
    "Conditional",
    "Coupled",
    "Distribution",
    "Exactly",
    "Explicit",
    "Feature",
    "Function",
    "Join",
    "LogOdds",
    "Lookup",
    "ModelName",
    "Node",
    "Noisy",
    "NonNegative",
    "Norm",
    "Positive",
    "Prior",
    "Probability",
    "Quantity",
    "Ref",
    "Shares",
    "TableName",
    "Term",
    "Unit",
    "When",
    "link",
]
