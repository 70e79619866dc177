"""onnxscan ops"""

import click

from onnxscan.cli.runner import Answer, runs
from onnxscan.errors import UsageError
from onnxscan.render.operators import FORMATS
from onnxscan.report.operators import OperatorFormula, OperatorList


@click.command("ops")
@click.argument("words", nargs=-1)
@runs()
def command(words: tuple[str, ...]) -> Answer:
    """List every operator and how it is counted, or those whose name holds one of WORDS."""
    from onnxscan.ops.entry import OPERATORS

    formulas = []
    for key, entry in OPERATORS.items():
        if entry.cost and (not words or any(word.lower() in key.lower() for word in words)):
            domain, _, op_type = key.rpartition(".")
            formulas.append(OperatorFormula(domain, op_type, entry.cost.formula))
    if not formulas:
        raise UsageError(f"no operator's name holds {' or '.join(words)}. `onnxscan ops` lists them all")
    return Answer(OperatorList(tuple(sorted(formulas))), FORMATS)
