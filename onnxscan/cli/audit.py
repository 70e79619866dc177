"""onnxscan audit"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from onnxscan.cli import options
from onnxscan.errors import UsageError
from onnxscan.render.text import safe
from onnxscan.report.audit import AuditRow


@click.command("audit")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@options.sizes()
@click.option("--config", type=options.FILE, metavar="FILE.toml", help="Input sizes and budgets for patterns of paths.")
@click.option("--baseline", type=options.FILE, metavar="OLD.json", help="An earlier audit, to catch regressions.")
@click.option("--max-increase", metavar="5%", help="How far a total may rise over the baseline. The default is 0%.")
@click.option("--max-slowdown", metavar="20%", help="Measure, and fail if a time rises further over the baseline's.")
@click.option("--sample", type=options.FILE, metavar="FILE.npz", help="As --run, on these inputs.")
@click.option("--against", metavar="MODEL", help="Add the error of each model's outputs against this one's.")
@click.option("--fail-on", multiple=True, metavar="CODE[,CODE]", help="Exit 1 on any finding of these codes.")
@options.analyses()
@options.target()
@options.device("Give up on a model after this long. The default is 600.")
@click.option(
    "-j", "--jobs", type=click.IntRange(min=1), metavar="N", help="Workers. The default is one for each core."
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, which must see the same files.")
@click.option("--cache", type=options.FILE, metavar="FOLDER", help="Where finished rows are kept.")
@click.option("--no-cache", is_flag=True, help="Scan every model again, and keep nothing.")
@click.option("--sort", default="path", metavar="KEY", help="path, status, or a figure such as macs (largest first).")
@click.option("--strict", is_flag=True, help="Also exit 1 if a model is partly counted, or could not be checked.")
@options.output("table", "json", "csv", "markdown", "html")
def command(
    paths: tuple[str, ...],
    cache: Path | None,
    no_cache: bool,
    sort: str,
    strict: bool,
    form: str | None,
    output: Path | None,
    **chosen: Any,
) -> None:
    """Give a row for each model in these files, folders and globs. Exit 1 if one fails or is over budget."""
    from onnxscan.render.audit import SORT_KEYS, in_order, render_audit
    from onnxscan.tools.audit.audit import audit

    if sort.lower() not in SORT_KEYS:
        raise UsageError(f"--sort takes one of {', '.join(SORT_KEYS)}, not {sort}")
    sources = [chosen["config"], chosen["baseline"], chosen["sample"], options.target_file(chosen["target"])]
    destination = options.Destination(form, output, sources)
    with _remarks_on_stderr():
        rows = in_order(list(audit(paths, cache=not no_cache and (cache or True), **chosen)), sort.lower())
    if destination.form == "html":
        from onnxscan.render.html.zoo import zoo_page

        destination.write(zoo_page(rows))
    else:
        destination.write(render_audit(rows, destination.form, destination.width))
    bad = [row for row in rows if row.status in ("failed", "over_budget")]
    if bad and (destination.path or destination.form not in ("table", "markdown")):
        click.echo(safe(f"{len(bad)} of {len(rows)} models failed or are over budget, first {bad[0].path}."), err=True)
    if gated := [row for row in rows if row.failed_on]:
        first = f"{gated[0].path}: {', '.join(gated[0].failed_on)}"
        click.echo(safe(f"--fail-on fails {len(gated)} of {len(rows)} models, first {first}."), err=True)
    if bad or gated:
        raise click.exceptions.Exit(1)
    if strict and (doubtful := [(row, doubt) for row in rows if (doubt := _doubt(row))]):
        row, doubt = doubtful[0]
        click.echo(safe(f"--strict fails {len(doubtful)} of {len(rows)} models, first {row.path}: {doubt}."), err=True)
        raise click.exceptions.Exit(1)


def _doubt(row: AuditRow) -> str | None:
    codes = {finding.code for finding in row.findings}
    if row.status == "partial":
        return "it is only partly counted"
    if row.predicted and (capacity := row.predicted.capacity_bytes):
        top = row.predicted.peak_range_bytes[1]
        if top is None or top > capacity:
            return f"it is not sure to fit {row.predicted.target}"
    if "beyond_table" in codes:
        return "a size is past the limit of a table"
    if "other_device" in codes:
        return "its time could not be held against the baseline"
    return "its baseline was made at other sizes" if "other_sizes" in codes else None


@contextmanager
def _remarks_on_stderr() -> Iterator[None]:
    import logging

    log, handler = logging.getLogger("onnxscan"), logging.StreamHandler()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
