"""What the user asks a prediction for."""

from typing import NamedTuple

from onnxscan.backends.backend import Backend
from onnxscan.backends.registry import BACKENDS, DEFAULT_ENGINE
from onnxscan.errors import UsageError
from onnxscan.hardware.target import Target
from onnxscan.stored.find_target import find_target
from onnxscan.support.arguments import TargetName
from onnxscan.support.notation import parse_dtype

_DTYPES = "float32", "float16", "bfloat16"


class PredictionOptions(NamedTuple):
    target: Target
    dtype: str | None = None
    engine: str = DEFAULT_ENGINE
    remark: str | None = None
    """What a short name of the target was taken for."""
    host: Target | None = None
    """The CPU that runs what a GPU leaves to it."""

    def backend(self) -> Backend:
        return BACKENDS[self.engine, self.target.kind](self.target, self.dtype, self.host)


def prediction_options(
    target: TargetName | None, dtype: str | None = None, engine: str | None = None, host: TargetName | None = None
) -> PredictionOptions | None:
    if target is None:
        if dtype or engine or host:
            raise UsageError("--dtype, --engine and --host are for predictions. Add --target, such as --target t4")
        return None
    found = find_target(target)
    return PredictionOptions(
        found.target,
        None if dtype is None else parse_dtype(dtype, _DTYPES),
        _engine_named(engine, found.target),
        found.remark,
        _host_named(host, found.target),
    )


def _host_named(typed: TargetName | None, target: Target) -> Target | None:
    if typed is None:
        return None
    host = find_target(typed).target
    if (target.kind, host.kind) != ("gpu", "cpu"):
        raise UsageError("--host names the CPU beside a GPU, as in --target t4 --host cpu")
    if not host.has_rates:
        raise UsageError(
            f"the host {host.name} has no rates. Run onnxscan calibrate --device cpu there, or drop --host"
        )
    return host


def _engine_named(typed: str | None, target: Target) -> str:
    engine = DEFAULT_ENGINE if typed is None else str(typed).lower()
    engines = [name for name, kind in BACKENDS if kind == target.kind]
    if engine not in engines:
        raise UsageError(f"the engine must be {' or '.join(engines)}, not {typed!r}")
    return engine
