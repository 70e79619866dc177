"""The `onnxscan` command. Each subcommand imports what it needs when it runs, so that --help needs no numpy."""

import gc
import io
import os
import signal
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from onnxscan.errors import OnnxScanError, RunError
from onnxscan.render.text import safe
from onnxscan.support.files import abandon_stdout
from onnxscan.support.hub import asking_once
from onnxscan.support.version import __version__

_QUESTIONS = {
    "What does it cost": {
        "scan": "Show the layers of a model, and what each costs.",
        "sweep": "Count it at many sizes, and find those that it takes.",
        "llm": "Count a whole request to a language model.",
        "training-cost": "Add up the FLOPs of a training run.",
        "ops": "List the operators, each with its formula.",
    },
    "Will it run": {
        "check": "Tell whether it loads, and whether it stays on the GPU.",
        "fix": "Repair it, lower its opset or open its batch, with a proof.",
    },
    "Will it fit": {
        "fit": "Find the largest size, or the best tile, for a device.",
        "targets": "List the devices that are known by name.",
    },
    "How fast will it be": {
        "calibrate": "Time this machine, so that its times can be predicted.",
        "tune": "Find session settings that save time or memory.",
    },
    "Will it survive float16": {"precision": "Find where a narrow type does harm, and the fix."},
    "Did anything change": {
        "compare": "Tell whether two models give the same outputs.",
        "check-deconv": "Run transposed convolutions in three frameworks.",
        "diff": "Show what changed in cost between two models.",
        "audit": "Hold a folder of models to budgets and a baseline.",
    },
}
"""The commands, as --help lists them."""
_COMMANDS = sorted(name for summaries in _QUESTIONS.values() for name in summaries)
_MODULES = "scan", "cost", "deployment", "changes"
"""Each command is a function of its name in one of these. `scan` comes first and alone, so that it starts soonest."""


class _WrongUsage(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    """Takes `onnxscan MODEL` for `onnxscan scan MODEL`, and turns our errors into exit 2, or 1 if a run failed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        for question, summaries in _QUESTIONS.items():
            formatter.write_paragraph()
            formatter.write_text(f"{question}?")
            with formatter.indentation():
                formatter.write_dl([(name.ljust(width), summary) for name, summary in summaries.items()])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        modules, function = (import_module(f"onnxscan.cli.{name}") for name in _MODULES), cmd_name.replace("-", "_")
        command: click.Command = next(getattr(each, function) for each in modules if hasattr(each, function))
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*_COMMANDS, "-h", "--help", "--version"):
            if "." not in args[0] and not Path(args[0]).exists():
                from difflib import get_close_matches

                if near := get_close_matches(args[0], _COMMANDS, cutoff=0.75):
                    ctx.fail(f"No such command or file: {safe(args[0])}. Did you mean {near[0]}?")
            args = ["scan", *args]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with asking_once():
                return super().invoke(ctx)
        except RunError as error:
            raise click.ClickException(safe(str(error))) from None
        except OnnxScanError as error:
            raise _WrongUsage(safe(str(error))) from None
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(130)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="onnxscan", message="%(prog)s %(version)s")
def main() -> None:
    """Tell what an ONNX model costs.

    `onnxscan MODEL.onnx` is short for `onnxscan scan MODEL.onnx`. See `onnxscan scan --help` for its options.
    """


def run() -> None:
    """The entry point of the installed command."""
    if sys.stdout:  # With a buffer even under `python -u`, without which a short write would go unnoticed.
        sys.stdout = open(sys.stdout.fileno(), "w", encoding="utf-8", errors="backslashreplace", closefd=False)  # noqa: SIM115
    if isinstance(sys.stderr, io.TextIOWrapper):
        sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Importing onnx and scanning allocate many objects and free few, so frequent collections would only cost time.
    gc.set_threshold(2_000_000, 10, 10)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Else numpy starts a spinning thread for each core.
    for ending in {signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)}:
        if signal.getsignal(ending) is not signal.SIG_IGN:  # As under nohup.
            signal.signal(
                ending, lambda number, _: sys.exit(128 + number)
            )  # So that children and files are cleaned up.
    try:
        main(prog_name="onnxscan")
    except OSError as error:  # Such as a full disk under --help, or under the folder for temporary files.
        abandon_stdout()
        click.echo(safe(f"Error: {error}"), err=True)
        sys.exit(2)
    finally:
        gc.freeze()


# CPython keeps its frames in chunks of 16 KiB, and maps and unmaps a chunk whenever a call crosses their border. If
# that falls inside numpy's import, it costs a tenth of a scan. A first frame of 128 KiB gets a chunk with room for all.
run.__code__ = run.__code__.replace(co_stacksize=1 << 14)
