"""The command `evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from dicomnode.cli.options import (
    AsJson,
    BundleFolder,
    CalciumScan,
    ConfigFile,
    Device,
    MultiTaskName,
    WithGraft,
    WithStent,
)
from dicomnode.cli.site_data import (
    Data,
    Effort,
    Fresh,
    ReadsFile,
    Reviewed,
    need_training_extra,
    sources_of,
    warn,
)


def _real_scan(purpose: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="SCAN", exists=True, help=purpose)


def evaluate(
    data: Data = None,
    reads: ReadsFile = None,
    reviewed: Reviewed = False,
    config: ConfigFile = None,
    bundle: BundleFolder = None,
    record: Annotated[bool, typer.Option("--record", help="Write the scores into --bundle.")] = False,
    folds: Annotated[
        int | None, typer.Option(min=2, max=20, metavar="K", help="Cross-validate training on your studies.")
    ] = None,
    fresh: Fresh = False,
    multi_task: MultiTaskName = "plus-calcium",
    effort: Effort = 1.0,
    cases: Annotated[int, typer.Option(min=1, metavar="N", help="A multiple of 18 balances a simulated cohort.")] = 36,
    first_seed: Annotated[int, typer.Option(min=0, metavar="N", help="Seeds under 40000 served for tuning.")] = 72000,
    calcium_scan: CalciumScan = False,
    stent: WithStent = False,
    graft: WithGraft = False,
    hybrid: Annotated[Path | None, _real_scan("Lay the simulated arteries into this real chest CT.")] = None,
    perturb: Annotated[Path | None, _real_scan("Compare this real CCTA's findings with altered copies'.")] = None,
    paint: Annotated[Path | None, _real_scan("Paint lesions into this real CCTA, and look for them.")] = None,
    work: Annotated[
        Path | None,
        typer.Option(metavar="DIR", file_okay=False, help="Keep MPRs and checkpoints, and resume from them."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", file_okay=False, help="Write scores.json and the plots here.")
    ] = None,
    device: Device = "auto",
    as_json: AsJson = False,
) -> None:
    """Score a model on your studies, or on simulated ones."""
    if bool(data) != bool(reads):
        raise typer.BadParameter("DATA and --reads go together")
    if sum(map(bool, (data or reviewed, hybrid, perturb, paint))) > 1:
        raise typer.BadParameter("give only one of your own studies, --hybrid, --perturb and --paint")
    if (calcium_scan or stent or graft) and (data or reviewed or hybrid or perturb or paint):
        raise typer.BadParameter("--calcium-scan, --stent and --graft are for wholly simulated studies")
    if (folds and not (data or reviewed)) or (not folds and (fresh or effort != 1 or multi_task != "plus-calcium")):
        raise typer.BadParameter("--folds needs your own studies; --fresh, --effort and --multi-task need --folds")
    if record and (not bundle or folds or perturb or paint):
        raise typer.BadParameter("needs --bundle, and studies with reads or simulated ones", param_hint="--record")
    import json
    from tempfile import TemporaryDirectory

    from ai_core.analyzer import Analyzer
    from ai_core.evaluation.comparison import Comparison
    from ai_core.evaluation.simulated import Cohort
    from ai_core.evaluation.tables import Evaluation
    from ai_core.models.bundle import BUNDLED
    from ai_core.simulation.host import Host
    from dicomnode.cli.scores import print_evaluation
    from dicomnode.cli.terminal import print_json, print_table, progress, say
    from dicomnode.research import cohort
    from dicomnode.research.scans import read_scan
    from dicomnode.research.sources import read_studies

    sources = sources_of(data, reads, reviewed, config)
    if folds:
        need_training_extra()
    if out:
        out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="ccta-node-") as scratch, progress() as show:
        show("loading the models")
        analyzer, work, seeds = (
            Analyzer(device, bundle or BUNDLED),
            work or Path(scratch),
            range(first_seed, first_seed + cases),
        )
        figures: dict[str, str] = {}
        comparisons: list[Comparison] = []
        if perturb:
            on, figures = (
                "a real scan and its copies",
                cohort.score_perturbed(seeds, read_scan(perturb), analyzer, show),
            )
        elif paint:
            on = "lesions painted into a real scan"
            figures = cohort.score_painted(first_seed, cases, read_scan(paint), analyzer, show)
        elif not sources:
            on = "simulated arteries in a real chest" if hybrid else "simulated studies"
            on += " with stents" * stent + " with grafts" * graft
            host = Host.of(read_scan(hybrid)) if hybrid else None
            figures, comparisons = cohort.score_simulated(
                seeds, Cohort(host, stent, graft, calcium_scan), analyzer, work, show
            )
        elif folds:
            from ai_core.models.settings import MultiTask
            from ai_core.training.site import Plan
            from dicomnode.research.training import cross_validate

            on, plan = f"a site's studies, in {folds} folds", Plan(work, effort, fresh, MultiTask(multi_task), device)
            comparisons = cross_validate(
                analyzer.bundle, read_studies(sources, analyzer, work, show, warn), folds, plan, show
            )
        else:
            on = "a site's studies"
            comparisons = cohort.score_reads(read_studies(sources, analyzer, work, show, warn), analyzer, show)
        if left_out := sources and len(sources) - len(comparisons):
            warn(f"{left_out} of the {len(sources)} studies are left out, because the model was trained on them.")
    evaluation = Evaluation.of(comparisons)
    result = {
        **figures,
        "on": on,
        "model": analyzer.model.checksum,
        "tables": evaluation.tables,
        "figures": evaluation.figures,
    }
    if out:
        from reporting.plots import write_plots

        (out / "scores.json").write_text(json.dumps(result, indent=2))
        write_plots(evaluation, f"{analyzer.model.name} on {on}", out)
    if as_json:
        print_json(result)
    else:
        say(f"{analyzer.model.name} on {on}", "")
        print_evaluation(evaluation)
        if figures:
            say(*[""] * bool(comparisons))
            print_table(("Count", "Result"), figures.items())
    if record:
        from ai_core.evaluation.record import record_scores

        warn(record_scores(analyzer.bundle, comparisons, on, real=bool(sources)))
