"""A row for each combination of sizes, with the valid sizes and the formulas of the costs."""

import keyword
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice, product
from math import prod
from typing import Any, TypeAlias

from onnxscan.analyses.cost import check_convention
from onnxscan.case import opened, shapes_given
from onnxscan.commands.sweep.explorer import Explorer, Group
from onnxscan.errors import UsageError
from onnxscan.infer.inputs import resolve, whole_number
from onnxscan.predict.options import prediction_options
from onnxscan.report.sizes import ValidSizes
from onnxscan.report.sweep import Sweep, SweepRow
from onnxscan.sizing.formulas import Variable, find_formulas
from onnxscan.sizing.polynomial import Point, as_python
from onnxscan.support.arguments import Export, InputShapes, InputValues, Request, SourceOrModule, TargetName, public
from onnxscan.support.progress import Progress

SweptDims: TypeAlias = Mapping[str | tuple[str, ...], int | Iterable[int]]
"""A size or several for each dimension. Dimensions in a tuple, or written `height,width`, change together."""

FIGURES = ("macs", "flops", "dmas", "bytes_moved")
"""Those that may have formulas. A peak is the largest of many sums, and which one that is changes with the sizes."""

_MOST_ROWS, _MOST_LISTED = 10_000, 1_000_000


@public
def sweep(
    model: SourceOrModule,
    inputs: InputShapes | Any = None,
    dims: SweptDims | None = None,
    *,
    values: InputValues | None = None,
    convention: str = "standard",
    target: TargetName | None = None,
    dtype: str | None = None,
    engine: str | None = None,
    host: TargetName | None = None,
) -> Sweep:
    """Count a model at every combination of these sizes, and find the sizes that it takes and formulas of its costs.

    A dimension with one size stays at it. If none has several, a few valid sizes are picked. With a `target`,
    each row also has the predicted memory and time.
    """
    prediction = prediction_options(target, dtype, engine, host)
    lists = {_group(key): _listed(sizes) for key, sizes in (dims or {}).items()}
    _check(lists)
    held = {name: sizes[0] for group, sizes in lists.items() if len(sizes) == 1 for name in group}
    varied = {group: sizes for group, sizes in lists.items() if len(sizes) > 1}
    export = Export(inputs, [name for group in lists for name in group] or ["batch"])
    inputs = shapes_given(model, inputs)
    with opened(model, export=export) as prepared:
        for group, sizes in lists.items():
            for size in sizes:  # Raises for a name that the model lacks, and a size that is none.
                resolve(prepared.model, inputs, dict.fromkeys(group, size))
        explorer = Explorer(prepared, Request(inputs, held, values), varied, check_convention(convention), prediction)
        return _swept(explorer, varied)


def _swept(explorer: Explorer, lists: dict[Group, list[int]]) -> Sweep:
    with Progress("Sweeping", prod(map(len, lists.values())) + 2) as progress:
        valid = explorer.valid_sizes(list(lists))
        lists = lists or explorer.some_sizes(valid)
        progress.advance()
        rows = []
        for sizes in product(*lists.values()):
            rows.append(explorer.row({name: size for group, size in zip(lists, sizes, strict=True) for name in group}))
            progress.advance()
        swept = [name for group in lists for name in group]
        formulas, domain = _formulas(explorer, valid, rows, swept, [*swept, *explorer.assumed])
    return Sweep(
        model=explorer.prepared.model.name,
        convention=explorer.convention,
        swept=tuple(swept),
        assumed_dims={name: explorer.base[name] for name in explorer.assumed if name not in swept},
        rows=tuple(rows),
        valid=valid,
        formulas={name: formulas.get(name) for name in FIGURES},
        formulas_hold_for=domain,
        symbols={name: _symbol(name) for name in domain if _symbol(name) != name},
        diagnostics=tuple(explorer.diagnostics),
    )


def _formulas(
    explorer: Explorer, valid: Mapping[str, ValidSizes], rows: Sequence[SweepRow], swept: list[str], free: list[str]
) -> tuple[dict[str, str], dict[str, ValidSizes]]:
    """In all dimensions. Failing that, in those that the user has not fixed, or in the swept ones alone."""
    varying = [name for name in explorer.base if name in valid and valid[name].minimum != valid[name].maximum]
    for names in dict.fromkeys(tuple(name for name in varying if name in among) for among in (varying, free, swept)):

        def figures(point: Point, names: Sequence[str] = names) -> dict[str, int] | None:
            row = explorer.row(dict(zip(names, point, strict=True)), explain=False)
            return {name: getattr(row.totals, name) for name in FIGURES} if row.complete else None

        variables = [Variable(explorer.base[name], valid[name]) for name in names]
        found = find_formulas(figures, variables, FIGURES) if names else None
        if found is None:
            continue
        domain = {name: ValidSizes(minimum=size, maximum=size, step=1) for name, size in explorer.base.items()}
        domain |= dict(zip(names, found.domain, strict=True))
        inside = [row for row in rows if row.valid and all(size in domain[name] for name, size in row.dims.items())]
        if all(found.holds(figures, tuple(row.dims[name] for name in names)) for row in inside):
            symbols = list(map(_symbol, names))
            return {name: as_python(each, symbols) for name, each in found.polynomials.items()}, domain
    return {}, {}


def _symbol(name: str) -> str:
    plain = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")
    return plain if plain.isidentifier() and not keyword.iskeyword(plain) else f"dim_{plain}"


def _group(key: str | tuple[str, ...]) -> Group:
    names = key if isinstance(key, tuple) else str(key).split(",")
    return tuple(str(name).strip() for name in names)


def _listed(sizes: Any) -> list[int]:
    """A list that is too long is not read to its end."""
    is_a_list = isinstance(sizes, Iterable) and getattr(sizes, "ndim", 1) != 0
    listed = list(islice(sizes, _MOST_LISTED + 1)) if is_a_list else [sizes]
    if len(listed) > _MOST_LISTED:
        raise UsageError(f"a dimension has over {_MOST_LISTED:,} sizes, and the limit is {_MOST_ROWS:,}. Give fewer")
    return list(dict.fromkeys(whole_number(size, "each size of a dimension") for size in listed))


def _check(lists: Mapping[Group, list[int]]) -> None:
    names = [name for group in lists for name in group]
    for group, sizes in lists.items():
        if not sizes:
            raise UsageError(f"no size is given for {','.join(group)}")
        if twice := [name for name in group if names.count(name) > 1]:
            raise UsageError(f"sizes are given twice for the dimension {twice[0]}. Write them in one list")
    if (count := prod(map(len, lists.values()))) > _MOST_ROWS:
        raise UsageError(f"these lists make {count:,} combinations, and the limit is {_MOST_ROWS:,}. Shorten them")
