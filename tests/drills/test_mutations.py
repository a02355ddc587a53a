"""The short form of the mutation drill, in this process."""

import numpy as np
import pytest

from dicomnode.intake.limits import DECODERS
from tests.drills import mutations
from tests.drills.transcoding import PROGRAMS
from tests.support.studies import axial, noise
from tests.support.tools import require

require(*PROGRAMS)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_damaged_file_for_each_decoder_gets_a_refusal_or_a_result(tmp_path):
    syntaxes = [mutations.study_of(0, number)[0] for number in range(len(mutations.STUDIES))]
    assert set(syntaxes) == set(DECODERS)
    numbers = {DECODERS[syntax] or syntax: number for number, syntax in enumerate(syntaxes)}
    assert "refused" in {mutations.try_one(tmp_path, 0, number) for number in numbers.values()}


def test_the_drill_notices_a_grade_across_a_lost_or_ruined_slice():
    sound = axial(noise())
    for values in (np.delete(sound.values, 5, axis=0), np.insert(np.delete(sound.values, 5, axis=0), 5, 0, axis=0)):
        with pytest.raises(AssertionError, match="graded across"):
            mutations.judge_graded(axial(values), sound)
