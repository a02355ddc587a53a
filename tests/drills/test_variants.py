"""The short form of the variants drill: a tiny study, and what reaches the analyzer in place of its findings."""

from dataclasses import replace

import numpy as np
import pytest

from ai_core.findings.document import as_json
from dicomnode.processing import study
from reporting import Results
from tests.drills import variants
from tests.drills.transcoding import PROGRAMS
from tests.drills.variant_studies import LOSSLESS, RESAMPLED, Scan, as_scanned
from tests.support import analyses
from tests.support.studies import assert_same_in_the_patient, axial, noise
from tests.support.tools import require

require(*PROGRAMS, "dcmmkdir")

SCAN = Scan(as_scanned(axial(noise((22, 32, 40)), 1.5)), 1.5)
NORMAL = analyses.normal(SCAN.volume.grid)


@pytest.fixture
def analysed(monkeypatch):
    class Keeper:
        def analyze(self, volume, progress):
            self.volume = volume
            return NORMAL

    def analysed(variant, scan):
        variants.findings_of(variant, scan, keeper := Keeper())
        return keeper.volume

    monkeypatch.setattr(study, "build_results", lambda *arguments, **options: Results((), ()))
    return analysed


@pytest.mark.parametrize("name", LOSSLESS)
def test_a_lossless_variant_gives_the_clean_volume(analysed, name):
    assert_same_in_the_patient(analysed(LOSSLESS[name], SCAN), SCAN.volume)


@pytest.mark.parametrize("name", RESAMPLED)
def test_a_resampled_variant_has_the_same_values_at_the_same_places(analysed, name):
    ramp = axial(np.tensordot([30, 20, 10], np.indices(SCAN.volume.values.shape), 1), 1.5)
    inside_mm = ramp.grid.to_lps(np.argwhere(np.ones((14, 24, 32))) + 4)
    volume = analysed(RESAMPLED[name], replace(SCAN, volume=ramp))
    np.testing.assert_allclose(volume.sample(inside_mm), ramp.sample(inside_mm), atol=2)


def test_the_drill_notices_other_findings():
    clean, other = (as_json(each) for each in (NORMAL, analyses.diseased(SCAN.volume.grid)))
    assert "segments" in variants.differences(clean, other)
    assert variants.beyond_tolerance(clean, other) == ["category", "stenosis"]
