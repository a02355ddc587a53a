"""The papers' tables, and the figures that go beyond them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ai_core.evaluation.comparison import (
    CONVMIXER,
    DIRECT,
    MEASUREMENT,
    MULTI_TASK,
    REPORT,
    Call,
    Comparison,
    SegmentCase,
)
from ai_core.evaluation.metrics import N, Row, Task, figure

# A task's classes, each a range of CAD-RADS categories. Cases in none of them are left out.
Grouping = tuple[tuple[int, int], ...]
OBSTRUCTION: Grouping = ((0, 2), (3, 5))
ANY_PLAQUE: Grouping = ((0, 0), (1, 5))
FOUR_CLASSES: Grouping = ((0, 0), (1, 2), (3, 4), (5, 5))
SIX_CLASSES: Grouping = tuple((category, category) for category in range(6))
CONVMIXER_TASKS = (OBSTRUCTION, ((0, 0), (1, 2)), ((3, 4), (5, 5)), SIX_CLASSES[3:], FOUR_CLASSES)
_GLOW_WITHIN_MM = 5.0


def _names(grouping: Grouping) -> tuple[str, ...]:
    return tuple(str(low) if low == high else f"{low}-{high}" for low, high in grouping)


def title(level: str, grouping: Grouping) -> str:
    return f"{level}: {' vs '.join(_names(grouping))}"


def _class(grouping: Grouping, category: int) -> int:
    return next((number for number, (low, high) in enumerate(grouping) if low <= category <= high), N)


def _task(grouping: Grouping, cases: list[tuple[str, int, Call | None]]) -> Task:
    """From each case's patient, true category and call."""
    scores = None
    if len(grouping) == 2:
        score = np.array(
            [np.nan if c is None else c.plaque if grouping == ANY_PLAQUE else c.obstruction for *_, c in cases]
        )
        scores = np.column_stack([-score, score])
    true = np.array([_class(grouping, category) for _, category, _ in cases])
    given = np.array([_class(grouping, call.category) if call else N for *_, call in cases])
    return Task(_names(grouping), true, given, scores, np.array([patient for patient, *_ in cases]))


def _convmixer_task(grouping: Grouping, segments: list[tuple[str, SegmentCase]]) -> Task:
    """The one network serves every task: its probabilities are summed over each class, and rescaled to the task."""
    cases = [(patient, case) for patient, case in segments if _class(grouping, case.read.category) != N]
    six = np.reshape([c.finding.grading.convmixer if c.finding.grading else [np.nan] * 6 for _, c in cases], (-1, 6))
    summed = np.column_stack([six[:, low : high + 1].sum(axis=1) + 1e-12 for low, high in grouping])
    true = np.array([_class(grouping, case.read.category) for _, case in cases], int)
    given = np.where(np.isnan(six[:, 0]), N, summed.argmax(axis=1))
    return Task(_names(grouping), true, given, summed / summed.sum(1, keepdims=True), np.array([p for p, _ in cases]))


def _mean(values: Sequence[float]) -> Row:
    return {"cases": len(values), "value": figure(float(np.mean(values))) if len(values) else None}


def _calibration_error(cases: list[SegmentCase]) -> Row:
    """The expected calibration error in ten bins, over the segments that are not plainly clear."""
    pairs = [(c.calls[REPORT].obstruction, c.read.category >= 3) for c in cases]
    said, seen = np.reshape([(p, ill) for p, ill in pairs if p >= 0.02], (-1, 2)).T
    gaps = np.bincount((said * 10).astype(int).clip(0, 9), said - seen)
    return {"cases": len(said), "value": figure(np.abs(gaps).sum() / len(said)) if len(said) else None}


@dataclass(frozen=True)
class Evaluation:
    tasks: dict[str, dict[str, Task]]  # by title, then by grader
    figures: dict[str, Row]

    @classmethod
    def of(cls, comparisons: Sequence[Comparison]) -> Evaluation:
        patients = [(c.patient, c.category, c.calls) for c in comparisons if c.category is not None]
        segments = [(c.patient, case) for c in comparisons for case in c.segments]
        graders, tasks = (REPORT, MEASUREMENT, CONVMIXER, MULTI_TASK), {}
        for grouping in (OBSTRUCTION, ANY_PLAQUE, SIX_CLASSES) if patients else ():
            tasks[title("Patients", grouping)] = {
                grader: _task(grouping, [(patient, true, calls.get(grader)) for patient, true, calls in patients])
                for grader in (*graders, DIRECT)
            }
        for grouping in (OBSTRUCTION, FOUR_CLASSES) if segments else ():
            tasks[title("Segments", grouping)] = {
                grader: _task(grouping, [(patient, c.read.category, c.calls.get(grader)) for patient, c in segments])
                for grader in graders
            }
        for grouping in CONVMIXER_TASKS:
            if len((task := _convmixer_task(grouping, segments)).true):
                tasks.setdefault(title("Segments", grouping), {})[CONVMIXER] = task
        return cls(tasks, _figures(comparisons, tasks.get(title("Patients", OBSTRUCTION), {}).get(REPORT)))

    @cached_property
    def tables(self) -> dict[str, list[Row]]:
        return {
            name: [{"grader": grader, **task.row()} for grader, task in by_grader.items()]
            for name, by_grader in self.tasks.items()
        }

    def headlines(self) -> dict[str, float | None]:
        """What a bundle records of an evaluation."""
        rows = {name: row for name, rows in self.tables.items() for row in rows if row["grader"] == REPORT}
        keys = ("auc", "accuracy", "sensitivity", "specificity", "share_n")
        return {f"{name}: {key}": float(x) for name, row in rows.items() for key in keys if (x := row[key]) is not None}


def _figures(comparisons: Sequence[Comparison], obstruction: Task | None) -> dict[str, Row]:
    graded = [case for each in comparisons for case in each.segments if case.calls]
    exact = [case for case in graded if case.read.low == case.read.high > 0 and case.read.calcified is not None]
    severe = [each.calls.get(REPORT) for each in comparisons if (each.category or 0) >= 4]
    ranges = [(case.likely_percent, case.read.low) for case in exact if case.likely_percent]
    figures = {
        "Category 4-5 reported as 0-2, share": _mean([call is not None and call.category < 3 for call in severe]),
        **{
            f"Stenosis error on {plaque} plaque, points": _mean(
                [abs((c.finding.stenosis_percent or 0) - c.read.low) for c in exact if c.read.calcified is calcified]
            )
            for plaque, calcified in (("soft", False), ("calcified or mixed", True))
        },
        "Stenosis within the likely range, share": _mean([low <= true <= high for (low, high), true in ranges]),
        "Calibration error of the obstruction probability": _calibration_error(graded),
        "Grad-CAM peak within 5 mm of the obstruction, share": _mean(
            [case.glow_off_mm <= _GLOW_WITHIN_MM for case in graded if case.glow_off_mm is not None]
        ),
        "Calcification grade, accuracy": _mean(
            [len(set(c.calcification)) == 1 for c in comparisons if c.calcification]
        ),
    }
    if obstruction:
        row: Row = {"cases": len(obstruction.true), "value": figure(obstruction.sensitivity_at(0.9))}
        figures = {"Patients: sensitivity for 3-5 at specificity 0.90": row, **figures}
    return {name: row for name, row in figures.items() if row["cases"]}
