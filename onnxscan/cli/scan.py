"""onnxscan scan"""

from pathlib import Path
from typing import Any

import click

import onnxscan
from onnxscan.cli import options
from onnxscan.cli.runner import Answer, failed_run, runs
from onnxscan.render.listing import check_view
from onnxscan.render.rows import View
from onnxscan.render.scan import formats_for
from onnxscan.report import Report


@click.command("scan")
@click.argument("model", type=options.FILE)
@options.sizes()
@click.option("--max-depth", type=click.IntRange(min=0), metavar="N", help="Fold the module tree below this depth.")
@click.option("--by", type=click.Choice(["module", "op", "node"]), default="module", help="How rows are grouped.")
@click.option("--sort", metavar="FIGURE", help="Rank the rows by a figure, such as macs, params, time or predicted.")
@click.option("--top", type=click.IntRange(min=1), metavar="N", help="Show only the N largest rows.")
@options.analyses()
@click.option("--run", is_flag=True, help="Run once on seeded inputs, to settle shapes that depend on data.")
@options.target()
@click.option("--tile", metavar="96x96x32", help="Add the halo and alignment for such tiles. One size is for all axes.")
@options.volume()
@click.option("--sample", type=options.FILE, metavar="FILE.npz", help="As --run, on these inputs.")
@options.device()
@options.provider_options()
@click.option("--strict", is_flag=True, help="Exit 1 if anything is uncounted, or a size is past a table's limit.")
@runs("latex", "html", "netron", "model-explorer")
def scan(model: Path, strict: bool, **chosen: Any) -> Answer:
    """Show the layers of MODEL and what each costs."""
    view = View(*(chosen.pop(name) for name in ("by", "max_depth", "sort", "top")))
    check_view(view, chosen)
    report = onnxscan.scan(model, **chosen)
    for_check = {name: chosen[name] for name in ("inputs", "dims", "values", "target", "dtype", "engine")}
    formats = formats_for(view, findings=lambda: onnxscan.check(model, **for_check).findings)
    return Answer(report, formats, failed_run(report.diagnostics) or (_strict_failure(report) if strict else None))


def _strict_failure(report: Report) -> str | None:
    if uncounted := [node.name for node in report.nodes if not node.complete]:
        return f"--strict: {len(uncounted)} uncounted, starting with node {uncounted[0]}"
    return next((f"--strict: {note.message}" for note in report.diagnostics if note.code == "beyond_table"), None)
