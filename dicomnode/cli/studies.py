"""Commands on studies on disk: `analyze` and `simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from dicomnode.cli.options import BundleFolder, CalciumScan, Device, EngineName, Out, WithGraft, WithStent
from dicomnode.loading import for_good
from reporting.run import ResultOptions, SrClass

_NO_SUITABLE_SERIES = 3


def analyze(
    path: Annotated[
        Path, typer.Argument(exists=True, metavar="PATH", help="A folder of DICOM files, or a NIfTI file.")
    ],
    out: Out,
    bundle: BundleFolder = None,
    device: Device = "auto",
    engine: EngineName = "onnx",
    sr_class: Annotated[SrClass, typer.Option(help="Of the TID 1500 report.")] = "comprehensive",
    pdf: Annotated[bool, typer.Option("--pdf", help="Also the report as an encapsulated PDF.")] = False,
    segmentation: Annotated[bool, typer.Option("--segmentation", help="Also the lumen as a DICOM SEG.")] = False,
) -> None:
    """Analyse a study on disk, with no network and no database.

    Writes findings.json, the result objects and their pages as PNG; NIfTI gives no DICOM objects.
    Exits with 3 when no series is suitable.
    """
    from dicomnode.cli.findings import print_findings
    from dicomnode.cli.terminal import print_error, print_table, progress, say

    with progress() as show:
        show("loading the models")
        with for_good():
            from dicomnode.logs import silence_dicom_libraries
            from dicomnode.processing.analyzer import load_analyzer
            from dicomnode.processing.folder import analyze_folder
            from dicomnode.processing.study import warm_up

            silence_dicom_libraries()
            analyzer = load_analyzer(device, bundle, engine)
            warm_up()
        options = ResultOptions(sr_class, pdf=pdf, segmentation=segmentation)
        outcome = analyze_folder(path, out, analyzer, show, options)
    if len(outcome.series) > 1:
        rows = ((each.number, each.description, each.code, each.reason) for each in outcome.series)
        print_table(("Series", "Description", "Verdict", "Reason"), rows)
        say("")
    if outcome.error:
        print_error(outcome.error)
        raise typer.Exit(_NO_SUITABLE_SERIES)
    assert outcome.findings is not None
    print_findings(outcome.findings)
    objects = f", {len(outcome.objects)} DICOM objects" if outcome.objects else ""
    say(f"Wrote findings.json{objects} and the pages to {out}")


def simulate(
    out: Out,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The same seed gives the same study.")] = 0,
    category: Annotated[
        int | None, typer.Option(min=0, max=5, metavar="N", help="CAD-RADS category; by default the seed modulo 6.")
    ] = None,
    calcium_scan: CalciumScan = False,
    stent: WithStent = False,
    graft: WithGraft = False,
) -> None:
    """Write a simulated CCTA as DICOM, with its truth.json."""
    from dicomnode.cli.terminal import progress, say

    with progress() as show:
        show("simulating a coronary CTA")
        from dicomnode.synthetic.study import write_simulated_study

        images = write_simulated_study(out, seed, category, calcium_scan=calcium_scan, stent=stent, graft=graft)
    say(f"Wrote {len(images)} images and truth.json to {out}")
