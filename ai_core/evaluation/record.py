"""Writes an evaluation into its bundle. Only a large enough one on patients lifts the research wording."""

from collections.abc import Sequence

from ai_core.evaluation.comparison import Comparison
from ai_core.evaluation.tables import Evaluation
from ai_core.models.bundle import Bundle, Score

FEWEST_ON_EACH_SIDE = 25  # patients, of 50 % stenosis


def record_scores(bundle: Bundle, comparisons: Sequence[Comparison], on: str, real: bool) -> str:
    """Returns what was done, as a sentence."""
    manifest, figures = bundle.manifest, Evaluation.of(comparisons).headlines()
    read = [each for each in comparisons if each.category is not None]
    sides = [len({each.patient for each in read if ((each.category or 0) >= 3) is ill}) for ill in (False, True)]
    counts = real and min(sides) >= FEWEST_ON_EACH_SIDE
    score = Score(on=on, studies=len(comparisons), figures=figures, on_patients=counts)
    scores = (*(each for each in manifest.scores if each != score), score)
    manifest.changed(scores=scores, evaluated_on_patients=counts or manifest.evaluated_on_patients).write(bundle.folder)
    if counts:
        return "Recorded as an evaluation on patients. Once the bundle is activated again, results say so."
    needed = f"that takes {FEWEST_ON_EACH_SIDE} with CAD-RADS 0-2 and as many with 3-5, not {sides[0]} and {sides[1]}"
    return f"Recorded, but not as an evaluation on patients{f': {needed}' if real else ''}."
