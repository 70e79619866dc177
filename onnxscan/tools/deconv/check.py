"""Run cases through the backends, and shrink whatever differs."""

import os
import shlex
import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import Any

from onnxscan.errors import UsageError
from onnxscan.report.serial import SCHEMA_VERSION
from onnxscan.support.progress import Progress
from onnxscan.tools.deconv.backends import EXPORTED, NATIVE, Backends
from onnxscan.tools.deconv.case import Case
from onnxscan.tools.deconv.shrink import shrink


def check_deconv(
    cases: Sequence[Case],
    *,
    exported: bool,
    required: Sequence[str],
    mxnet_python: Path | None,
    timeout: float,
    tell: Callable[[str], None],
    asked_as: str,
) -> dict[str, Any]:
    """The JSON of `onnxscan check-deconv`. `asked_as` is the arguments that repeat a case of a model as it is."""
    names = [*NATIVE, *(EXPORTED if exported else ())]
    if unknown := [name for name in required if name not in names]:
        raise UsageError(f"--require takes {', '.join(names)}, not {unknown[0]}")
    rows = []
    with (
        tempfile.TemporaryDirectory(prefix="onnxscan-") as folder,
        closing(Backends(Path(folder), mxnet_python, timeout, tell if cases else lambda _: None)) as backends,
        Progress("Checking", len(cases)) as progress,
    ):
        differs = cache(lambda name, case: backends.judge(case, [name])[name].status == "differ")
        if cases:
            backends.launch()
        for case in cases:
            verdicts = {name: verdict._asdict() for name, verdict in backends.judge(case, names).items()}
            for name, verdict in verdicts.items():
                if verdict["status"] == "differ":
                    small = shrink(case, partial(differs, name))
                    arguments = " ".join((small or case).options()) if small or not case.node else asked_as
                    verdict |= {"shrunk": small and small.config(), "repeat": _command(arguments, name, mxnet_python)}
            rows.append({"config": case.config(), "backends": verdicts})
            progress.advance()
    statuses = [(name, verdict["status"]) for row in rows for name, verdict in row["backends"].items()]
    return {
        "schema_version": SCHEMA_VERSION,
        "passed": not any(status == "differ" or (status != "agree" and name in required) for name, status in statuses),
        "required": list(required),
        "versions": {name: worker.version for name, worker in backends.workers.items()},
        "cases": rows,
    }


def _command(arguments: str, backend: str, mxnet_python: Path | None) -> str:
    words = ["onnxscan check-deconv", arguments, *["--exported"] * (backend in EXPORTED)]
    if "mxnet" in backend:
        settings = [f"{key}={shlex.quote(value)}" for key, value in os.environ.items() if key.startswith("MXNET_")]
        words = [*settings, *words, *[f"--mxnet-python {shlex.quote(str(mxnet_python))}"] * bool(mxnet_python)]
    return " ".join(words)
