"""onnxscan scan"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from onnxscan.cli import options
from onnxscan.render.text import safe

if TYPE_CHECKING:
    from onnxscan.report.check import Finding


@click.command("scan")
@click.argument("model", type=options.FILE)
@options.sizes()
@click.option("--max-depth", type=click.IntRange(min=0), metavar="N", help="Fold the module tree below this depth.")
@click.option("--by", type=click.Choice(["module", "op", "node"]), default="module", help="How rows are grouped.")
@click.option("--sort", metavar="FIGURE", help="Rank the rows by a figure, such as macs, params, time or predicted.")
@click.option("--top", type=click.IntRange(min=1), metavar="N", help="Show only the N largest rows.")
@options.analyses()
@options.target()
@click.option("--tile", metavar="96x96x32", help="Add the halo and alignment for such tiles. One size is for all axes.")
@options.volume()
@click.option("--sample", type=options.FILE, metavar="FILE.npz", help="As --run, on these inputs.")
@options.device()
@options.provider_options()
@click.option("--strict", is_flag=True, help="Exit 1 if anything is uncounted, or a size is past a table's limit.")
@options.output("table", "json", "csv", "markdown", "html", "netron", "model-explorer")
def command(model: Path, strict: bool, form: str | None, output: Path | None, **chosen: Any) -> None:
    """Show the layers of MODEL and what each costs."""
    from onnxscan.api import scan
    from onnxscan.render.columns import header
    from onnxscan.render.formats import render
    from onnxscan.render.listing import check_view
    from onnxscan.render.rows import View
    from onnxscan.render.sections import notes

    destination = options.Destination(form, output, [model, chosen["sample"], options.target_file(chosen["target"])])
    view = View(*(chosen.pop(name) for name in ("by", "max_depth", "sort", "top")))
    check_view(view, chosen)
    report = scan(model, **chosen)
    findings = _findings(model, chosen) if destination.form == "html" else ()
    destination.write(render(report, destination.form, view, destination.width, findings))
    if destination.form == "csv":  # It has no place for what the figures rest on.
        for line in (*(line for line in header(report) if line.startswith("Assumed")), *notes(report)):
            click.echo(line, err=True)
    for failure in [note for note in report.diagnostics if note.code in ("run_failed", "measure_failed")]:
        click.echo(safe(f"Error: {failure.message}"), err=True)
        raise click.exceptions.Exit(1)
    if strict and not report.complete:
        uncounted = [node.name for node in report.nodes if not node.complete]
        click.echo(safe(f"--strict: {len(uncounted)} uncounted, starting with node {uncounted[0]}"), err=True)
        raise click.exceptions.Exit(1)
    if strict and (overruns := [note for note in report.diagnostics if note.code == "beyond_table"]):
        click.echo(safe(f"--strict: {overruns[0].message}"), err=True)
        raise click.exceptions.Exit(1)


def _findings(model: Path, chosen: dict[str, Any]) -> "tuple[Finding, ...]":
    """`check` knows onnxruntime alone, so the target of another engine is left out."""
    from onnxscan.tools.check import check

    is_for_onnxruntime = (chosen["engine"] or "onnxruntime").lower() == "onnxruntime"
    device = {key: chosen[key] for key in ("target", "dtype") if is_for_onnxruntime}
    return check(model, chosen["inputs"], chosen["dims"], values=chosen["values"], **device).findings
