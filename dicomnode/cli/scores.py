"""An evaluation as tables for the terminal."""

from typing import TYPE_CHECKING

from dicomnode.cli.terminal import print_table, say

if TYPE_CHECKING:
    from ai_core.evaluation.tables import Evaluation

_COLUMNS = {
    "accuracy": "Acc.",
    "sensitivity": "Sens.",
    "specificity": "Spec.",
    "ppv": "PPV",
    "npv": "NPV",
    "mcc": "MCC",
    "weighted_kappa": "Kappa",
    "share_n": "N",
}


def _shown(value: object) -> str:
    return "-" if value is None else f"{value:.3f}"


def print_evaluation(evaluation: Evaluation) -> None:
    for title, rows in evaluation.tables.items():
        print_table(
            (f"{title} ({rows[0]['cases']})", "AUC (95 % CI)", *_COLUMNS.values()),
            (
                (
                    row["grader"],
                    "-" if row["auc"] is None else "{auc:.3f} ({auc_low:.3f}-{auc_high:.3f})".format_map(row),
                    *(_shown(row[key]) for key in _COLUMNS),
                )
                for row in rows
            ),
        )
        say("")
    if evaluation.figures:
        rows_ = ((name, row["cases"], _shown(row["value"])) for name, row in evaluation.figures.items())
        print_table(("Figure", "Cases", "Value"), rows_)
