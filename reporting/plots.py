"""An evaluation's ROC curves and confusion matrices, as PNG files."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ai_core.evaluation.comparison import CONVMIXER, REPORT
from ai_core.evaluation.metrics import Row, Task
from ai_core.evaluation.tables import Evaluation

_PER_ROW = 3
_LINES = (
    ("#000000", "-"),
    ("#0072b2", "--"),
    ("#d55e00", "-."),
    ("#009e73", ":"),
    ("#cc79a7", "--"),
)  # colour-blind safe


def _panels(count: int, heading: str) -> tuple[Figure, list[Axes]]:
    rows, columns = -(-count // _PER_ROW), min(count, _PER_ROW)
    figure = Figure(figsize=(4.8 * columns, 4.6 * rows), layout="constrained")
    figure.suptitle(heading, parse_math=False)
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def _draw_roc(axes: Axes, tasks: dict[str, Task], rows: list[Row], graders: list[str]) -> None:
    for (grader, task), row in zip(tasks.items(), rows, strict=True):
        if row["auc"] is not None:
            (sensitivity, specificity), (colour, style) = task.roc(), _LINES[graders.index(grader)]
            axes.plot(1 - specificity, sensitivity, style, color=colour, label=f"{grader}: {row['auc']:.3f}")
    axes.plot([0, 1], [0, 1], color="0.85", zorder=0)
    axes.set(xlabel="1 - specificity", ylabel="Sensitivity", aspect=1)
    axes.legend(title="AUC, over graded cases", loc="lower right", fontsize="small")


def _draw_confusion(axes: Axes, task: Task) -> None:
    counts = task.confusion
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        axes.text(column, row, str(count), ha="center", va="center", color="w" if shares[row, column] > 0.55 else "k")
    axes.set_xticks(range(counts.shape[1]), [*task.classes, "N"])
    axes.set_yticks(range(counts.shape[0]), task.classes)
    axes.set(xlabel="Model", ylabel="Reference")


def write_plots(evaluation: Evaluation, heading: str, out: Path) -> None:
    """Write `roc.png` and `confusion.png`, each if there is anything to draw."""
    tasks, tables = evaluation.tasks, evaluation.tables
    graders = list(dict.fromkeys(grader for by_grader in tasks.values() for grader in by_grader))
    for stale in ("roc.png", "confusion.png"):
        (out / stale).unlink(missing_ok=True)
    binary = [title for title in tasks if len(tasks[title][CONVMIXER].classes) == 2]
    if curves := [title for title in binary if any(row["auc"] is not None for row in tables[title])]:
        figure, panels = _panels(len(curves), heading)
        for axes, title in zip(panels, curves, strict=True):
            _draw_roc(axes, tasks[title], tables[title], graders)
            axes.set_title(title)
        figure.savefig(out / "roc.png")
    if tasks:
        figure, panels = _panels(len(tasks), heading)
        for axes, (title, by_grader) in zip(panels, tasks.items(), strict=True):
            grader = REPORT if REPORT in by_grader else CONVMIXER
            _draw_confusion(axes, by_grader[grader])
            axes.set_title(f"{title}\n{grader}")
        figure.savefig(out / "confusion.png")
