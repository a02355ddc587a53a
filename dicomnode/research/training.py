"""From a site's masks and reads to a bundle that was scored on patients it did not learn from."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ai_core.analyzer import Analyzer
from ai_core.evaluation.comparison import Comparison
from ai_core.evaluation.reads import ReadStudy, deal
from ai_core.evaluation.tables import Evaluation
from ai_core.models.bundle import Bundle, Score
from ai_core.training.loop import Progress as Steps
from ai_core.training.site import Plan, folds_of, learn_vessels
from dicomnode.processing.analyzer import Progress
from dicomnode.research.masks import patches_of
from dicomnode.research.sources import Source, read_studies

_FOLDS = 5  # the first is held out


def steps_shown(show: Progress) -> Steps:
    return lambda stage, done, total, loss: show(f"{stage}: {done} of {total}" + (f", loss {loss:.3f}" if loss else ""))


def cross_validate(
    start: Bundle, studies: Sequence[ReadStudy], folds: int, plan: Plan, show: Progress
) -> list[Comparison]:
    """Each study as graded by the model that was trained without its patient."""
    done: list[list[Comparison]] = []
    steps = steps_shown(lambda stage: show(f"fold {len(done) + 1} of {folds}, {stage}"))
    for _, comparisons in folds_of(start, studies, folds, plan, steps):
        done.append(comparisons)
    return [comparison for fold in done for comparison in fold]


def train_on_site(
    start: Path,
    sources: Sequence[Source],
    masks: Sequence[tuple[Path, Path]],
    plan: Plan,
    show: Progress,
    warn: Callable[[str], None],
) -> tuple[Bundle, Evaluation | None]:
    analyzer = Analyzer(plan.device, start)
    bundle, studies = analyzer.bundle, read_studies(sources, analyzer, plan.work, show, warn)
    held_out = {source.name for source, fold in zip(sources, deal(studies, _FOLDS), strict=True) if fold == 0}
    if masks := [(scan, mask) for scan, mask in masks if scan.name not in held_out]:
        bundle = learn_vessels(bundle, *patches_of(masks, analyzer, plan.work, show), plan, steps_shown(show))
        studies = read_studies(sources, Analyzer(plan.device, bundle.folder), plan.work, show, lambda again: None)
    if not sources:
        return bundle, None
    bundle, comparisons = next(folds_of(bundle, studies, _FOLDS, plan, steps_shown(show)))
    evaluation = Evaluation.of(comparisons)
    score = Score(
        on="the site's studies held out from training", studies=len(comparisons), figures=evaluation.headlines()
    )
    bundle.manifest.changed(scores=(score,)).write(bundle.folder)
    return Bundle.load(bundle.folder), evaluation
