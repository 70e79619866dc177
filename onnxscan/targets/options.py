"""What the user asks a prediction for."""

import os
from dataclasses import asdict
from typing import Any, NamedTuple, TypeAlias

from onnxscan.errors import UsageError
from onnxscan.targets.find import find_target
from onnxscan.targets.target import Target

TargetName: TypeAlias = str | os.PathLike[str]

_DTYPES = {"float32": ("fp32", "f32", "float"), "float16": ("fp16", "f16", "half"), "bfloat16": ("bf16",)}
_ENGINES = ("onnxruntime", "compiled")


class PredictionOptions(NamedTuple):
    target: Target
    dtype: str | None = None
    engine: str = "onnxruntime"
    remark: str | None = None
    """What a short name of the target was taken for."""

    def to_dict(self) -> dict[str, Any]:
        return {**self._asdict(), "target": asdict(self.target)}

    @classmethod
    def from_dict(cls, plain: dict[str, Any]) -> "PredictionOptions":
        return cls(**{**plain, "target": Target(**plain["target"])})


def prediction_options(
    target: TargetName | None, dtype: str | None = None, engine: str | None = None
) -> PredictionOptions | None:
    if target is None:
        if dtype or engine:
            raise UsageError("--dtype and --engine are for predictions. Add --target, such as --target t4")
        return None
    if engine is not None and str(engine).lower() not in _ENGINES:
        raise UsageError(f"the engine must be onnxruntime or compiled, not {engine!r}")
    names = [name for name, others in _DTYPES.items() if str(dtype).lower() in (name, *others)]
    if dtype is not None and not names:
        raise UsageError(f"the type must be one of {', '.join(_DTYPES)}, not {dtype!r}")
    found = find_target(target)
    return PredictionOptions(found.target, next(iter(names), None), (engine or _ENGINES[0]).lower(), found.remark)
