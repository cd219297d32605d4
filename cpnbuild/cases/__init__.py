"""Case files: one row for each patient and one column for each variable."""

from cpnbuild.cases.cases import UNKNOWN, Cases, Unmatched
from cpnbuild.cases.reading import read_cases
from cpnbuild.cases.records import Records, read_records
from cpnbuild.cases.writing import cases_text, write_cases, write_csv

__all__ = [
    "UNKNOWN",
    "Cases",
    "Records",
    "Unmatched",
    "cases_text",
    "read_cases",
    "read_records",
    "write_cases",
    "write_csv",
]
