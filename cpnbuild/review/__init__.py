"""Reading models: what differs between two, and how a variable came to be."""

from cpnbuild.review.changes import ASPECTS, Change
from cpnbuild.review.differences import Difference, FeatureDifference, SettingChange, diff, renamed_variables
from cpnbuild.review.explanation import Explanation, TableRow, explain

__all__ = [
    "ASPECTS",
    "Change",
    "Difference",
    "Explanation",
    "FeatureDifference",
    "SettingChange",
    "TableRow",
    "diff",
    "explain",
    "renamed_variables",
]
