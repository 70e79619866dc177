"""The indices of an Einsum."""

from onnxscan.graph.ir import Op


def labels_of(op: Op) -> tuple[list[list[str]], list[str]]:
    """The label of each axis of each operand, and of the result. An ellipsis becomes numbers, from the right."""
    written, arrow, result = "".join(op.attributes["equation"].split()).partition("->")
    if not arrow:
        result = "..." * ("..." in written) + "".join(
            sorted(c for c in written if c.isalpha() and written.count(c) == 1)
        )
    terms = [_spelled(term, len(tensor.dims)) for term, tensor in zip(written.split(","), op.inputs, strict=True)]
    return terms, _spelled(result, len(op.output.dims))


def _spelled(term: str, rank: int) -> list[str]:
    before, _, after = term.partition("...")
    return [*before, *map(str, range(rank - len(before) - len(after), 0, -1)), *after]
