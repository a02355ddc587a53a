"""Commands that run a node: `serve`, `worker` and `demo`."""

from functools import partial
from pathlib import Path

from dicomnode.cli.options import ConfigFile
from dicomnode.cli.studies import Out
from dicomnode.loading import for_good

_DEMO_SEED, _DEMO_CATEGORY = 20008, 4


def serve(config: ConfigFile = None) -> None:
    """Run the node: receive studies, analyse them, send results.

    Logs to standard error, and stops in good order on SIGTERM or Ctrl-C.
    """
    _run(config, serving=True)


def worker(config: ConfigFile = None) -> None:
    """Analyse studies from the node's queue, on this or another host.

    Other hosts need the node's PostgreSQL database, and its data_dir on shared storage.
    """
    _run(config, serving=False)


def _run(config: Path | None, serving: bool) -> None:
    from dicomnode.settings import load_settings

    settings = load_settings(config)

    with for_good():
        from dicomnode.logs import configure_logging
        from dicomnode.service.models import ActiveAnalyzer
        from dicomnode.service.node import running_node, running_worker, until_signalled

    configure_logging(log_format=settings.log_format)
    load = partial(ActiveAnalyzer, settings.device, settings.data_dir, engine=settings.engine)
    until_signalled(running_node(settings, load) if serving else running_worker(settings, load))


def demo(out: Out = Path("demo-output")) -> None:
    """Show a simulated study's round trip through a node.

    Starts a node and a small PACS on loopback, sends a simulated obstructive CCTA and shows what comes back.
    """
    import logging
    from collections import Counter
    from tempfile import TemporaryDirectory

    from dicomnode.cli.findings import print_findings
    from dicomnode.cli.terminal import progress, say

    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="ccta-node-demo-") as scratch, progress() as show:
        show(f"simulating a coronary CTA of category {_DEMO_CATEGORY}")
        from dicomnode.logs import configure_logging
        from dicomnode.processing.analyzer import load_analyzer
        from dicomnode.synthetic.demo import round_trip
        from dicomnode.synthetic.study import write_simulated_study

        configure_logging(logging.WARNING)
        images = write_simulated_study(Path(scratch, "study"), _DEMO_SEED, _DEMO_CATEGORY)
        trip = round_trip(images, Path(scratch, "node"), out, partial(load_analyzer, "auto"), show)
    print_findings(trip.findings)
    say("", f"The PACS sent {len(images)} images, simulated as category {_DEMO_CATEGORY}, and got back:")
    say(*(f"  {count} x {description}" for description, count in Counter(trip.descriptions).items()))
    say(f"The DICOM objects and findings.json are in {out}, with the pages:", *(f"  {page}" for page in trip.pages))
