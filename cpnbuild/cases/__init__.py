"""Case files: one row for each patient and one column for each variable."""

from cpnbuild.cases.cases import UNKNOWN, Cases, Unmatched
from cpnbuild.cases.reading import read_cases
from cpnbuild.cases.writing import write_cases, write_csv

__all__ = ["UNKNOWN", "Cases", "Unmatched", "read_cases", "write_cases", "write_csv"]
