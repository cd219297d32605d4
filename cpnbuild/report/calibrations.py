"""Calibration, validation and sensitivity, as tables, plain data and a plot."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.console import RenderableType
from rich.table import Table

from cpnbuild.calibration import Calibration, CrossValidation, Influence, Score, Validation
from cpnbuild.calibration.parameters import Parameter
from cpnbuild.calibration.result import LearntValue, count, written
from cpnbuild.errors import listing
from cpnbuild.report import plots
from cpnbuild.report.terminal import bar, more, percent, table
from cpnbuild.tables import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MEASURES = {
    "brier": "Brier score (lower is better)",
    "log_loss": "Log loss (lower is better)",
    "auc": "AUC",
    "accuracy": "Every disease right",
}
_MOST_CHANGES = 12


def score_rows(columns: Sequence[Mapping[str, Score]]) -> list[list[str]]:
    def cell(score: Score | None) -> str:
        return f"{score.value:.3f} ({score.low:.3f} to {score.high:.3f})" if score else "-"

    return [
        [
            _MEASURES.get(name, name.replace("top_", "A true disease in the top ")),
            *(cell(each.get(name)) for each in columns),
        ]
        for name in columns[0]
    ]


def _scores_table(title: str, columns: Mapping[str, Mapping[str, Score]]) -> Table:
    return table(
        f"{title}, with 95% intervals", ["", *(f">{name}" for name in columns)], score_rows(list(columns.values()))
    )


def _scores_data(scores: Mapping[str, Score]) -> dict[str, Any]:
    return {name: score._asdict() for name, score in scores.items()}


def _shift(learnt: LearntValue) -> float:
    """Return how far a value moved, against the noise in its cases."""
    start, values = learnt.parameter.start, learnt.values
    distance = (
        np.abs(values - start).max() / (2 * start[1])
        if learnt.parameter.kind == "norm"
        else np.abs(np.sqrt(values) - np.sqrt(start)).max()
    )
    return float(distance * np.sqrt(learnt.cases))


def _named(parameter: Parameter, values: Floats) -> str:
    states = [f"{slot.trail[-1]} " * (parameter.kind == "shares") for slot in parameter.slots]
    return "\n".join(state + text for state, text in zip(states, written(parameter, values), strict=True))


def calibration_tables(
    result: Calibration, checked: CrossValidation | None, files: Sequence[Path]
) -> list[RenderableType]:
    rows = [
        (parameter.name, _named(parameter, parameter.start), _named(parameter, values), count(cases))
        for parameter, values, cases in sorted(result.values, key=_shift, reverse=True)[:_MOST_CHANGES]
    ]
    parts: list[RenderableType] = (
        [table("Clearest changes", ["Parameter", "Was", "Now", ">Cases"], rows)] if rows else []
    )
    if checked:
        splits = f"{checked.folds} folds" + f", mean of {checked.repeats} splits" * (checked.repeats > 1)
        columns = {"Before": checked.before, "After": checked.after, "Constant guess": checked.constant}
        parts += [_scores_table(f"Cross-validated on {checked.patients:,} cases ({splits})", columns), checked.verdict]
    learnt = f"{len(result.values):,} values and {len(result.tables):,} tables from {result.cases:,} cases"
    return [*parts, f"Wrote {listing(files)}: {learnt}."]


def calibration_data(result: Calibration, checked: CrossValidation | None, files: Sequence[Path]) -> dict[str, Any]:
    return {
        "files": [str(file) for file in files],
        "cases": result.cases,
        "left_out": result.left_out,
        "converged": result.converged,
        "values": {p.name: {"was": p.start.tolist(), "now": now.tolist(), "cases": n} for p, now, n in result.values},
        "tables": [each.entry.name for each in result.tables],
        "cross_validation": checked
        and {name: _scores_data(getattr(checked, name)) for name in ("before", "after", "constant")}
        | {"change": checked.change._asdict(), "verdict": checked.verdict},
    }


def misfit_rows(result: Validation, top: int) -> list[tuple[str, ...]]:
    return [
        (
            each.finding,
            f"{each.excess:.3f}",
            f"{each.patients:,}",
            each.among,
            each.state,
            percent(each.expected),
            percent(each.observed),
        )
        for each in result.misfits[:top]
    ]


MISFIT_COLUMNS = ["Finding", ">Nats lost", ">Cases", "Worst among", "State", ">Expected", ">Seen"]


def validation_tables(result: Validation, top: int) -> list[RenderableType]:
    title = f"{result.patients:,} cases" + " (approximate inference)" * (not result.exact)
    parts: list[RenderableType] = [_scores_table(title, {"Model": result.scores, "Constant guess": result.constant})]
    if result.scores["brier"].value >= result.constant["brier"].value:
        parts.append("The model's probabilities are no better here than the constant guess.\n")
    bins = [
        (
            percent(each.predicted),
            f"{each.observed.value:.0%} ({each.observed.low:.0%} to {each.observed.high:.0%})",
            f"{each.predictions:,}",
        )
        for each in result.curve
    ]
    parts.append(table("Calibration", [">Predicted", ">Came true", ">Predictions"], bins))
    if result.misfits:
        parts.append(table("Findings that the model predicts worst here", MISFIT_COLUMNS, misfit_rows(result, top)))
    return [*parts, *more(len(result.misfits), top, "findings")]


def validation_data(result: Validation) -> dict[str, Any]:
    return {
        "cases": result.patients,
        "left_out": result.left_out,
        "exact": result.exact,
        "scores": _scores_data(result.scores),
        "constant": _scores_data(result.constant),
        "calibration": [each._asdict() | {"observed": each.observed._asdict()} for each in result.curve],
        "misfits": [each._asdict() for each in result.misfits],
    }


def calibration_figure(result: Validation) -> Figure:
    figure, (axes,) = plots.figure()
    predicted = [each.predicted for each in result.curve]
    observed, low, high = np.array([each.observed for each in result.curve]).T
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":", label="Perfect")
    axes.errorbar(
        predicted, observed, [observed - low, high - observed], label="Model, with 95% intervals", **plots.style(0)
    )
    axes.set(xlabel="Predicted probability", ylabel="Share that came true", xlim=(0, 1), ylim=(-0.02, 1.02))
    axes.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return figure


def sensitivity_tables(ranked: Sequence[Influence], top: int) -> list[RenderableType]:
    most = max((each.movement for each in ranked), default=0) or 1
    rows = [
        (each.parameter, each.group, f"{each.movement * 100:.2f}", bar(each.movement / most), each.disease)
        for each in ranked[:top]
    ]
    return [
        table("Parameters that move the diagnoses most", ["Parameter", "Kind", ">Points", "", "Moves most"], rows),
        *more(len(ranked), top, "parameters"),
        "Points: the mean change in a patient's diagnosis, in percentage points, if a probability's odds were doubled,",
        "or a norm were off by half an SD in its mean and a factor of 1.4 in its SD.",
    ]
