"""onnxscan check-deconv"""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from onnxscan.cli import options
from onnxscan.errors import UsageError
from onnxscan.support.notation import parse_shape


def _numbers(name: str, help: str) -> Callable[[options.Command], options.Command]:
    return click.option(name, metavar="N[,N...]", callback=lambda _, __, text: text and parse_shape(text), help=help)


@click.command("check-deconv")
@click.argument("model", type=options.FILE, required=False)
@options.sizes()
@click.option("--rank", type=click.IntRange(1, 3), help="The number of spatial axes.")
@_numbers("--size", "The input's spatial size.")
@_numbers("--kernel", "The default is 3. Each of these takes one number, or one for each axis.")
@_numbers("--stride", "The default is 1.")
@_numbers("--dilation", "The default is 1.")
@_numbers("--padding", "Also twice as many: those before each axis, then those after.")
@_numbers("--output-padding", "MXNet's adj.")
@_numbers("--target-shape", "ONNX's output_shape.")
@click.option("--auto-pad", type=click.Choice(["SAME_UPPER", "SAME_LOWER", "VALID"], case_sensitive=False))
@_numbers("--channels", "Of the input and of the output.")
@click.option("--groups", type=click.IntRange(min=1), metavar="N")
@click.option("--batch", type=click.IntRange(min=1), metavar="N")
@click.option("--bias/--no-bias", default=None)
@click.option("--dtype", type=click.Choice(["float16", "float32", "float64"]))
@click.option("--sweep", type=click.IntRange(min=1), metavar="N", help="Check so many random cases, in 1-D to 3-D.")
@options.seed()
@click.option("--exported", is_flag=True, help="Also run the layer as PyTorch and MXNet export it.")
@click.option("--require", metavar="NAME,...", multiple=True, help="Fail if these backends refuse or are unavailable.")
@click.option("--mxnet-python", type=options.FILE, metavar="PATH", help="An interpreter that has MXNet.")
@click.option("--timeout", type=options.SECONDS, default=300.0, metavar="SECONDS", help="For one case in one backend.")
@options.threads()
@options.output("table", "json", "csv", "markdown")
def command(
    model: Path | None,
    inputs: dict[str, tuple[int, ...]] | None,
    dims: dict[str, int] | None,
    values: dict[str, list[float]] | None,
    sweep: int | None,
    seed: int,
    exported: bool,
    require: tuple[str, ...],
    mxnet_python: Path | None,
    timeout: float,
    threads: int | None,
    form: str | None,
    output: Path | None,
    **layer: Any,
) -> None:
    """Check transposed convolutions in PyTorch, MXNet and onnxruntime against a float64 reference.

    The cases are those of MODEL, the one that the options describe, a sweep, or else two classic ones.
    """
    from onnxscan.render.deconv import render_deconv
    from onnxscan.tools.deconv import sources
    from onnxscan.tools.deconv.check import check_deconv

    destination = options.Destination(form, output, [model])
    layer = {name: value for name, value in layer.items() if value is not None}
    _check_sources(model, sweep, layer, sized=bool(inputs or dims or values))
    notes: list[str] = []
    assumed: Mapping[str, int] = {}
    if model:
        cases, notes, assumed = sources.from_model(model, inputs, dims, values, seed)
    elif sweep:
        cases = list(sources.sweep(sweep, seed, layer.get("rank"), layer.get("dtype", "float32")))
    else:
        cases = [sources.from_options(seed=seed, **layer)] if layer else sources.classic_pair(seed)
    sizes = [f"--input={name}:{list(shape)}" for name, shape in (inputs or {}).items()]
    sizes += [f"--dim={name}={size}" for name, size in (dims or {}).items()]
    sizes += [f"--value={name}={','.join(map(str, numbers))}" for name, numbers in (values or {}).items()]
    result = check_deconv(
        cases,
        exported=exported,
        required=[name for names in require for name in names.lower().replace(",", " ").split()],
        mxnet_python=mxnet_python,
        timeout=timeout,
        threads=threads,
        tell=lambda note: click.echo(note, err=True),
        asked_as=shlex.join([str(model), *sizes, f"--seed={seed}"]),
    )
    destination.write(
        render_deconv(replace(result, notes=notes, assumed_dims=assumed), destination.form, destination.width)
    )
    if not result.passed:
        raise click.exceptions.Exit(1)


def _check_sources(model: Path | None, sweep: int | None, layer: dict[str, Any], sized: bool) -> None:
    if model and sweep:
        raise UsageError("cases come from a model or from --sweep. Drop one")
    if sized and not model:
        raise UsageError("--input, --dim and --value are for a model. For a layer, use --size, --channels and --batch")
    unused = [name for name in layer if model or (sweep and name not in ("rank", "dtype"))]
    if unused:
        raise UsageError(
            f"--{unused[0].replace('_', '-')} does not go with {'a model' if model else '--sweep'}. Drop one"
        )
