"""The papers' measures of one classification task.

A case that was not graded is an error in accuracy, sensitivity and specificity. The others are over graded cases.
"""

from dataclasses import dataclass

import numpy as np

from ai_core.geometry.arrays import Array

N = -1  # stands for a class that was not given
_RESAMPLES = 1000
Row = dict[str, str | int | float | None]


def _ratio(above: Array | float, below: Array | float) -> Array:
    return np.divide(above, below, out=np.full(np.shape(above), np.nan), where=np.asarray(below) > 0)


def _mean(values: Array) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan


def _auc(positive: Array, score: Array, weights: Array) -> Array:
    """For each row of weights, the chance that a positive case outscores a negative one. A tie counts half."""
    order = np.argsort(score)
    ties = np.unique(score[order], return_index=True)[1]
    ill, well = (np.add.reduceat((weights * side)[:, order], ties, axis=1) for side in (positive, ~positive))
    return _ratio((ill * (well.cumsum(axis=1) - well / 2)).sum(axis=1), ill.sum(axis=1) * well.sum(axis=1))


@dataclass(frozen=True, eq=False)
class Task:
    """One row for each case. With two classes, the second is the positive one."""

    classes: tuple[str, ...]
    true: Array
    given: Array
    scores: Array | None  # a column for each class, higher where it is likelier; NaN where not graded
    patients: Array  # cases of one patient are resampled together

    @property
    def confusion(self) -> Array:
        """A row for each true class, and a column for each given one and then for N."""
        counts = np.zeros((len(self.classes), len(self.classes) + 1), int)
        np.add.at(counts, (self.true, self.given), 1)
        return counts

    @property
    def _reported(self) -> slice:
        """More than two classes give the mean of each against the rest."""
        return slice(1 if len(self.classes) == 2 else 0, None)

    def auc(self) -> tuple[float, float, float]:
        """With its 95 % confidence interval, by a bootstrap over patients."""
        graded = self.given != N
        present = [
            c for c in range(len(self.classes))[self._reported] if 0 < (self.true[graded] == c).sum() < graded.sum()
        ]
        if self.scores is None or not present:
            return np.nan, np.nan, np.nan
        names, patient = np.unique(self.patients[graded], return_inverse=True)
        draws = np.random.default_rng(0).multinomial(len(names), np.full(len(names), 1 / len(names)), _RESAMPLES)
        weights = np.vstack([np.ones(len(names)), draws]).astype(np.float32)[:, patient]
        areas = np.mean([_auc(self.true[graded] == c, self.scores[graded, c], weights) for c in present], axis=0)
        return areas[0], *np.nanpercentile(areas, [2.5, 97.5])

    def roc(self, count_n: bool = False) -> tuple[Array, Array]:
        """Sensitivity and specificity at each threshold on the last class's score."""
        assert self.scores is not None
        score, graded, positive = self.scores[:, -1], self.given != N, self.true == len(self.classes) - 1
        thresholds = np.append(np.unique(score[graded]), np.inf)
        ill, well = (np.sort(score[graded & side]) for side in (positive, ~positive))
        found, cleared = len(ill) - np.searchsorted(ill, thresholds), np.searchsorted(well, thresholds)
        return _ratio(found, (positive & (graded | count_n)).sum()), _ratio(
            cleared, (~positive & (graded | count_n)).sum()
        )

    def sensitivity_at(self, specificity: float) -> float:
        """NaN where no threshold is that specific, as when too many healthy cases are N."""
        sensitivities, specificities = self.roc(count_n=True)
        reached = sensitivities[specificities >= specificity]
        return float(reached.max()) if len(reached) else np.nan

    def row(self) -> Row:
        counts = self.confusion
        graded, cases = counts[:, :-1], counts.sum()
        hits, truly, called, total = np.diag(graded), graded.sum(axis=1), graded.sum(axis=0), graded.sum()
        cleared = total - truly - called + hits
        spread = np.sqrt(float(total**2 - called @ called) * float(total**2 - truly @ truly))
        cost = np.subtract.outer(*[np.arange(len(hits))] * 2) ** 2
        auc, low, high = self.auc()
        figures: dict[str, Array | float] = {
            "auc": auc,
            "auc_low": low,
            "auc_high": high,
            "accuracy": _ratio(hits.sum(), cases),
            "sensitivity": _mean(_ratio(hits, counts.sum(axis=1))[self._reported]),
            "specificity": _mean(_ratio(cleared, cases - counts.sum(axis=1))[self._reported]),
            "ppv": _mean(_ratio(hits, called)[self._reported]),
            "npv": _mean(_ratio(cleared, total - called)[self._reported]),
            "mcc": _ratio(hits.sum() * total - truly @ called, spread),
            "weighted_kappa": 1 - _ratio(total * (cost * graded).sum(), (cost * np.outer(truly, called)).sum()),
            "share_n": _ratio(cases - total, cases),
        }
        return {"cases": int(cases), **{name: figure(value) for name, value in figures.items()}}


def figure(value: Array | float) -> float | None:
    """As JSON; None where it is not defined."""
    return None if np.isnan(value) else round(float(value), 3)
