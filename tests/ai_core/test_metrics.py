import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu

from ai_core.evaluation.cache import NOTHING_TRACED
from ai_core.evaluation.comparison import CONVMIXER, DIRECT, MEASUREMENT, MULTI_TASK, REPORT, Call, Comparison
from ai_core.evaluation.metrics import N, Task
from ai_core.evaluation.reads import Read, ReadStudy, deal
from ai_core.evaluation.record import FEWEST_ON_EACH_SIDE, record_scores
from ai_core.evaluation.tables import Evaluation
from ai_core.models.bundle import Bundle


def binary(true, given, score, patients=None):
    score, patients = np.array(score, float), np.arange(len(true)) if patients is None else patients
    return Task(("well", "ill"), np.array(true), np.array(given), np.column_stack([-score, score]), patients)


def test_two_classes_give_the_textbook_figures():
    true, said = [1] * 50 + [0] * 50, [1] * 40 + [0] * 10 + [1] * 5 + [0] * 45
    row = binary(true, said, said).row()
    expected = {"accuracy": 0.85, "sensitivity": 0.8, "specificity": 0.9, "ppv": 40 / 45, "npv": 45 / 55}
    expected |= {"auc": 0.85, "mcc": 1750 / (45 * 50 * 50 * 55) ** 0.5, "weighted_kappa": 0.7, "share_n": 0}
    assert {key: row[key] for key in expected} == pytest.approx(expected, abs=1e-3)
    assert 0.76 < row["auc_low"] < 0.8 and 0.9 < row["auc_high"] < 0.94  # the normal approximation: 0.78 to 0.92


def test_n_is_an_error_but_for_the_auc():
    task = binary([1, 1, 1, 1, 0, 0], [1, 1, 1, N, 0, N], [3, 4, 5, np.nan, 1, np.nan])
    row = task.row()
    assert (row["auc"], row["sensitivity"], row["specificity"], row["ppv"], row["share_n"]) == (1, 0.75, 0.5, 1, 0.333)
    assert task.sensitivity_at(0.5) == 0.75 and np.isnan(task.sensitivity_at(0.9))


def test_kappa_forgives_a_near_miss():
    def kappa(given):
        return Task(tuple("012"), np.array([0, 1, 2, 2]), np.array(given), None, np.arange(4)).row()["weighted_kappa"]

    assert (kappa([0, 1, 2, 2]), kappa([0, 1, 2, 1]), kappa([0, 1, 2, 0])) == (1, 0.8, 0.385)


def test_more_segments_of_the_same_patients_do_not_narrow_the_interval():
    rng = np.random.default_rng(0)
    true = rng.integers(2, size=40)
    score = true + rng.normal(0, 1, 40)
    again = binary(*(np.tile(each, 5) for each in (true, true, score, np.arange(40))))
    assert again.auc() == pytest.approx(binary(true, true, score).auc())


@settings(derandomize=True, max_examples=30, deadline=None)
@given(*[st.lists(st.integers(0, 5), min_size=1, max_size=12)] * 2)
def test_the_auc_is_mann_and_whitneys(ill, well):
    true = [1] * len(ill) + [0] * len(well)
    assert binary(true, true, ill + well).auc()[0] == pytest.approx(mannwhitneyu(ill, well)[0] / len(ill) / len(well))


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 5)), min_size=1, max_size=60))
def test_folds_keep_a_patient_together_and_share_out_each_category(rows):
    studies = [ReadStudy(f"p{p}", f"scan {i}", NOTHING_TRACED, Read(c)) for i, (p, c) in enumerate(rows)]
    placed = {(patient, fold) for (patient, _), fold in zip(rows, deal(studies, 5), strict=True)}
    assert len(placed) == len({patient for patient, _ in rows})
    counts = np.zeros((6, 5))
    for patient, fold in placed:
        counts[max(c for p, c in rows if p == patient), fold] += 1
    assert np.ptp(counts, axis=1).max() <= 1


def test_one_scan_under_two_patients_names_stays_in_one_fold():
    studies = [ReadStudy(f"p{i}", f"scan {i % 4}", NOTHING_TRACED, Read(0)) for i in range(5)]
    assert (folds := deal(studies, 5))[0] == folds[4]


def cohort(each_side):
    graders = (REPORT, MEASUREMENT, CONVMIXER, MULTI_TASK, DIRECT)
    return [
        Comparison(f"p{i}", c, dict.fromkeys(graders, Call(c, c, c)), (), None)
        for i, c in enumerate([0, 4] * each_side)
    ]


def test_a_cohort_that_is_all_n_has_tables_and_no_auc():
    (row, *_) = Evaluation.of([Comparison("p", 3, {}, (), None)]).tables["Patients: 0-2 vs 3-5"]
    assert (row["auc"], row["accuracy"], row["share_n"]) == (None, 0, 1)


@pytest.mark.parametrize(
    ("each_side", "real", "counts"), [(FEWEST_ON_EACH_SIDE, True, True), (3, True, False), (200, False, False)]
)
def test_only_enough_real_patients_lift_the_research_wording(tmp_path, each_side, real, counts):
    bundled = Bundle.load()
    bundled.manifest.write(bundled.copy_weights(tmp_path))
    record_scores(Bundle.load(tmp_path), cohort(each_side), "these studies", real)
    after = Bundle.load(tmp_path)
    assert (after.info.evaluated_on_patients, bool(after.info.evaluated_on)) == (counts, counts)
    assert after.manifest.scores[-1].figures["Patients: 0-2 vs 3-5: auc"] == 1
    assert after.info.checksum == bundled.info.checksum
