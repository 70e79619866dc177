"""The result of `onnxscan fix` in each format."""

from collections.abc import Iterator

from onnxscan.render.check import finding_lines
from onnxscan.render.formats import Block, Formats
from onnxscan.render.grid import to_csv
from onnxscan.render.text import at_sizes, counted, first_few
from onnxscan.report.fix import Fix, Repair


def _blocks(result: Fix) -> Iterator[Block]:
    yield [_answer(result), *_proof(result)]
    yield [_change(each) for each in result.changes]
    yield from (list(finding_lines(each)) for each in result.findings)
    yield list(result.notes)


def _answer(result: Fix) -> str:
    if not result.passed:
        return f"Not fixed, and nothing was written. It failed on {', '.join(result.failed_on)}."
    where = f"onnxruntime {result.runtime}" + (f" and {result.target}" if result.target else "")
    what = "Fixed" if result.changes else "Nothing needed a change"
    saved = f"Wrote {result.written}." if result.written else "Save it with --write OUT.onnx."
    return f"{what}, and it passes check for {where}. {saved if result.changes or result.written else ''}".rstrip()


def _proof(result: Fix) -> Iterator[str]:
    if not result.passed or result.error is None:
        return
    against = "the original's" if result.reference == "original" else "what the original means"
    how = f"are within {result.error:.1e} of" if result.error else "equal"
    yield f"Its outputs {how} {against}, at {at_sizes(result.compared_at) or 'its fixed sizes'}."
    if result.reference == "definition":
        mxnet = ", and MXNet's of PRelu" if any(change.code == "slope" for change in result.changes) else ""
        yield f"The original does not run here, so its meaning is taken from ONNX's definitions{mxnet}."


def _change(change: Repair) -> str:
    nodes = f" {counted(len(change.nodes), 'node')}: {first_few(change.nodes, 2)}" if change.nodes else ""
    return f"[{change.code}] {change.description}{nodes}"


def _csv(result: Fix) -> str:
    return to_csv(
        ["code", "description", "nodes"], [[x.code, x.description, " ".join(x.nodes)] for x in result.changes]
    )


FIX_FORMATS = Formats(blocks=_blocks, csv=_csv, caveats=lambda result: result.notes)
