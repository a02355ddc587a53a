"""Fits how the graders' opinions are weighed, on whole studies that the networks did not learn from."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from ai_core.analyzer import Analyzer
from ai_core.evaluation.reads import ReadStudy, SegmentRead
from ai_core.geometry.arrays import Array
from ai_core.grading.estimate import Suspect
from ai_core.models.settings import Calibration

_FEWEST_FOR_THRESHOLDS = 30  # patients
# How far each weight may be expected to move. With few reads, the calibration stays where it was.
_PRESENCE_LEEWAY = (1.5, 0.5, 5, 5, 5, 5)
_STENOSIS_LEEWAY = (0.06, 0.2, 0.15, 0.15, 0.3, 0.06, 0.01, 0.2)  # and the spread's
_OCCLUSION_LEEWAY = (1.5, 10, 3)
_BLUNDERS = 0.01  # the share of reads that are of another place altogether


def _most_probable(log_likelihood: Callable[[Array], Array], start: Sequence[float], leeway: Sequence[float]) -> Array:
    def cost(moved: Array) -> float:
        return float(moved @ moved / 2 - log_likelihood(start + moved * leeway).sum())

    return start + minimize(cost, np.zeros(len(start)), method="BFGS").x * leeway


def _logistic(terms: list[Array], outcomes: list[bool], start: Sequence[float], leeway: Sequence[float]) -> list[float]:
    signed = np.reshape(terms, (-1, len(start))) * (2 * np.array(outcomes) - 1)[:, None]
    return _most_probable(lambda weights: log_expit(signed @ weights), start, leeway).round(4).tolist()


def fit_calibration(examples: Sequence[tuple[Suspect, SegmentRead]], start: Calibration) -> Calibration:
    """A read that gives only a class counts as any stenosis within it."""
    lesions = [(suspect, read) for suspect, read in examples if read.category]
    terms = np.reshape([[*s.stenosis_terms, *s.spread_terms] for s, _ in lesions], (-1, len(_STENOSIS_LEEWAY)))
    low, high = np.reshape([(r.low - 1, r.high + 1 if r.high < 100 else 200) for _, r in lesions], (-1, 2)).T / 100

    def within_read(weights: Array) -> Array:
        middle, spread = terms[:, :-2] @ weights[:-2], terms[:, -2:] @ np.abs(weights[-2:]) + 1e-4
        return np.log(expit((high - middle) / spread) - expit((low - middle) / spread) + _BLUNDERS * (high - low))

    weights = _most_probable(within_read, start.stenosis + start.spread, _STENOSIS_LEEWAY).round(4)
    present, closed = [read.category > 0 for _, read in examples], [read.category == 5 for _, read in lesions]
    return Calibration.model_validate(
        {
            "presence": _logistic([s.presence_terms for s, _ in examples], present, start.presence, _PRESENCE_LEEWAY),
            "stenosis": weights[:-2].tolist(),
            "spread": np.abs(weights[-2:]).clip(0.005).tolist(),
            "occlusion": _logistic([s.occlusion_terms for s, _ in lesions], closed, start.occlusion, _OCCLUSION_LEEWAY),
            "multi_task_thresholds": start.multi_task_thresholds,
        }
    )


def matched_thresholds(scores: Sequence[float], categories: Sequence[int]) -> tuple[float, ...]:
    """Those that give each category as many patients as it truly has, as Denzinger et al. set them."""
    ordered = np.concatenate([[-1.0], np.sort(scores), [6.0]])
    below = np.bincount(categories, minlength=6).cumsum()[:5]
    return tuple(((ordered[below] + ordered[below + 1]) / 2).round(4).tolist())


def calibrate(analyzer: Analyzer, held_out: Sequence[ReadStudy], trained: Sequence[ReadStudy] = ()) -> Calibration:
    """The weights come from the held-out studies; the multi-task thresholds, from the training studies too."""
    examples, scores, categories = [], [], []
    for number, each in enumerate([*held_out, *trained]):
        read, (*_, verdicts, patient) = each.read, analyzer.judge(each.study)
        if patient and read.category is not None:
            scores.append(patient.cad_rads)
            categories.append(read.category)
        suspects = {v.finding.segment: v.suspect for v in verdicts if v.suspect and number < len(held_out)}
        known = dict(read.segments)
        if read.category == 0:
            known = dict.fromkeys(suspects, SegmentRead(0, 0))
        elif suspects and read.category and not known:  # then the worst place stands for the patient
            known = {
                max(suspects, key=lambda segment: suspects[segment].votes.mean()): SegmentRead.of_class(read.category)
            }
        examples += [(suspects[segment], known[segment]) for segment in sorted(suspects.keys() & known.keys())]
    fitted = fit_calibration(examples, analyzer.bundle.manifest.calibration)
    if len(scores) < _FEWEST_FOR_THRESHOLDS:
        return fitted
    return fitted.model_copy(update={"multi_task_thresholds": matched_thresholds(scores, categories)})
