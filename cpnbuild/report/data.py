"""Results as plain data, for JSON."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from cpnbuild.diagnosis import Diagnosis, WorkUp


def diagnosis_data(diagnosis: Diagnosis) -> dict[str, Any]:
    return {
        "diseases": diagnosis.diseases,
        "next_tests": [test._asdict() for test in diagnosis.next_tests],
        "panel": [test._asdict() for test in diagnosis.panel],
        "if_present": {name: [each._asdict() for each in kinds] for name, kinds in diagnosis.kinds.items()},
        "log_evidence": diagnosis.log_evidence,
        "exact": diagnosis.exact,
        "error": diagnosis.error,
    }


def work_up_data(work_up: WorkUp) -> dict[str, Any]:
    return {
        "start": work_up.start,
        "steps": [asdict(step) for step in work_up.steps],
        "projection": work_up.projection,
        "diseases": work_up.diseases,
        "stopped_by": work_up.stopped_by,
        "skipped": work_up.skipped,
        "truth": work_up.truth,
        "synthetic": work_up.synthetic,
        "exact": work_up.exact,
        "error": work_up.error,
    }
