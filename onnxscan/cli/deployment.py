"""The commands that tell whether a model will run, fit, be fast enough and survive float16."""

from typing import Any

import click

import onnxscan
from onnxscan.cli import options
from onnxscan.cli.runner import Answer, failed_run, runs, tell
from onnxscan.render.check import CHECK_FORMATS
from onnxscan.render.fit import FIT_FORMATS, answer
from onnxscan.render.fix import FIX_FORMATS
from onnxscan.render.precision import PRECISION_FORMATS
from onnxscan.render.targets import CALIBRATION_FORMATS, TARGET_LIST_FORMATS
from onnxscan.render.tuning import TUNING_FORMATS


@click.command("check")
@click.argument("model", type=options.FILE)
@options.sizes()
@click.option("--target", metavar="NAME|FILE.toml", help="With a GPU, also find the nodes that fall to the CPU.")
@click.option("--dtype", metavar="float16|bfloat16|float32", help="Place the nodes as if the floats had this type.")
@click.option("--runtime", metavar="1.20", help="The release of onnxruntime. The default is the installed one.")
@click.option("--engine", metavar="NAME", help="The back end that is to run it. The default is onnxruntime.")
@click.option("--sample", type=options.FILE, metavar="FILE.npz", help="Run on these inputs, not on seeded ones.")
@click.option("--run/--no-run", default=True, help="Try the installed onnxruntime, or answer from the tables alone.")
@options.limits("Stop a start or a run that takes longer. The default is 300.")
@options.gates()
@runs()
def check(**chosen: Any) -> Answer:
    """Tell whether MODEL loads, runs and stays on the GPU.

    It also finds baked sizes, harmful weights, and exports that run and are wrong. Exit 1 on an error or a warning.
    """
    return Answer(onnxscan.check(**chosen), CHECK_FORMATS)


@click.command("fix")
@click.argument("model", type=options.FILE)
@click.option("--write", type=options.FILE, metavar="OUT.onnx", help="Save the result, if it is proven.")
@click.option("--runtime", metavar="1.17", help="Make it load in this release of onnxruntime.")
@click.option("--opset", type=int, metavar="N", help="Lower it to this opset, for another consumer.")
@click.option("--target", metavar="NAME|FILE.toml", help="With a GPU, also cure the nodes that fall to the CPU.")
@click.option("--open", multiple=True, metavar="DIM[,DIM...]", help="Make it take any size of batch, or of another.")
@options.sizes()
@click.option("--sample", type=options.FILE, multiple=True, metavar="FILE.npz", help="Real inputs. Repeat it for more.")
@click.option("--ignore", multiple=True, metavar="CODE[,CODE]", help="Leave these findings, and write all the same.")
@options.seed()
@options.limits()
@runs()
def fix(**chosen: Any) -> Answer:
    """Repair MODEL, and prove that it still computes the same.

    It cures what check finds, lowers the opset, and opens the batch. Exit 1, and write nothing, unless all that was
    asked is done and proven.
    """
    return Answer(onnxscan.fix(**chosen), FIX_FORMATS)


@click.command("fit")
@click.argument("model", type=options.FILE)
@click.option("--vary", multiple=True, metavar="DIM[,DIM...]", help="What grows. Several get one size.")
@options.volume()
@options.sizes()
@options.target("The device to fit. The default is cpu.")
@click.option("--memory", metavar="8GB", help="The limit, in place of the target's memory.")
@click.option("--latency", metavar="20ms", help="Also a limit on the time of one run.")
@click.option("--verify", is_flag=True, help="Then measure the model at that size.")
@options.limits("Stop a measurement that takes longer.")
@runs()
def fit(vary: tuple[str, ...], **chosen: Any) -> Answer:
    """Find the largest batch, patch or length at which MODEL fits. Exit 1 if none does."""
    result = onnxscan.fit(vary=",".join(vary) or None, **chosen)
    failure = failed_run(result.diagnostics)
    if result.dims is None:
        failure = answer(result)
    elif result.verified is False and not failure:
        failure = "Error: The measurement is over the limit."
    return Answer(result, FIT_FORMATS, failure)


@click.command("targets")
@runs()
def targets() -> Answer:
    """List the devices that --target knows by name."""
    result = onnxscan.targets()
    for note in result.notes:
        tell(note)
    return Answer(result, TARGET_LIST_FORMATS)


@click.command("calibrate")
@options.device("Stop a kernel that takes longer.")
@runs(about="Write the target to this .toml file, or the table to another.", own_extensions=(".toml", ""))
def calibrate(**chosen: Any) -> Answer:
    """Time small kernels on this CPU or GPU, and write a target file from which times are predicted.

    The result is also stored, as the target `cpu` or `cuda`, unless both -o and --threads are given.
    """
    return Answer(onnxscan.calibrate(**chosen), CALIBRATION_FORMATS)


@click.command("tune")
@click.argument("model", type=options.FILE)
@options.sizes()
@click.option("--sample", type=options.FILE, metavar="FILE.npz", help="Use these inputs, not seeded ones.")
@click.option(
    "--goal",
    type=click.Choice(["memory", "speed"], case_sensitive=False),
    default="memory",
    help="What to recommend a setting for.",
)
@options.device()
@options.provider_options()
@runs()
def tune(**chosen: Any) -> Answer:
    """Find session settings that save memory or time.

    It measures MODEL under each, and prints the Python for the best.
    """
    return Answer(onnxscan.tune(**chosen), TUNING_FORMATS)


@click.command("precision")
@click.argument("model", type=options.FILE)
@options.sizes()
@click.option("--dtype", default="float16", metavar="float16|bfloat16|int8", help="The default is float16.")
@click.option("--sample", type=options.FILE, multiple=True, metavar="FILE.npz", help="Real inputs. Repeat it for more.")
@click.option("--tolerance", default="1%", metavar="1%", help="The largest relative error that is safe.")
@click.option("--write", type=options.FILE, metavar="OUT.onnx", help="Save the converted model, if it is safe.")
@click.option("--narrow-io", is_flag=True, help="Give the float inputs and outputs the narrow type too.")
@click.option("--target", metavar="NAME|FILE.toml", help="Predict time and memory before and after on this device.")
@options.seed()
@options.limits("Stop a run, and the search, after this long.")
@runs()
def precision(**chosen: Any) -> Answer:
    """Tell whether MODEL survives float16 or int8.

    It names where the harm starts, and the nodes to keep in float32. Exit 1 if the model is not safe, unless --write
    has made one that is.
    """
    return Answer(onnxscan.precision(**chosen), PRECISION_FORMATS)
