"""Run cases through the backends, and shrink whatever differs."""

import os
import shlex
import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cache, partial
from pathlib import Path

from onnxscan.errors import UsageError
from onnxscan.report.deconv import CaseResult, DeconvCheck, Disagreement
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
    threads: int | None,
    tell: Callable[[str], None],
    asked_as: str,
) -> DeconvCheck:
    """`asked_as` is the arguments that repeat a case of a model as it is."""
    names = [*NATIVE, *(EXPORTED if exported else ())]
    if unknown := [name for name in required if name not in names]:
        raise UsageError(f"--require takes {', '.join(names)}, not {unknown[0]}")
    rows = []
    with (
        tempfile.TemporaryDirectory(prefix="onnxscan-") as folder,
        closing(Backends(Path(folder), mxnet_python, timeout, tell if cases else lambda _: None, threads)) as backends,
        Progress("Checking", len(cases)) as progress,
    ):
        differs = cache(lambda name, case: backends.judge(case, [name])[name].status == "differ")
        if cases:
            backends.launch()
        for case in cases:
            verdicts = backends.judge(case, names)
            for name, verdict in verdicts.items():
                if verdict.status == "differ":
                    small = shrink(case, partial(differs, name))
                    arguments = " ".join((small or case).options()) if small or not case.node else asked_as
                    repeat = _command(arguments, name, mxnet_python)
                    verdicts[name] = Disagreement(
                        **vars(verdict), shrunk=small.config() if small else None, repeat=repeat
                    )
            rows.append(CaseResult(case.config(), verdicts))
            progress.advance()
    return DeconvCheck(
        passed=not any(row.fails(list(required)) for row in rows) and bool(rows or not required),
        required=list(required),
        versions={name: worker.version for name, worker in backends.workers.items()},
        cases=rows,
    )


def _command(arguments: str, backend: str, mxnet_python: Path | None) -> str:
    words = ["onnxscan check-deconv", arguments]
    if backend in EXPORTED:
        words.append("--exported")
    if "mxnet" in backend:
        settings = [f"{key}={shlex.quote(value)}" for key, value in os.environ.items() if key.startswith("MXNET_")]
        words = [*settings, *words]
        if mxnet_python:
            words.append(f"--mxnet-python {shlex.quote(str(mxnet_python))}")
    return " ".join(words)
