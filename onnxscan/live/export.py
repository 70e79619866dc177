"""Export a module. For counting nothing is folded, so that each layer keeps its own nodes and weights."""

import copy
import io
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from onnxscan.errors import ModelError, UsageError
from onnxscan.graph.model import OfAModule
from onnxscan.live.examples import Example, examples_for
from onnxscan.live.open_axes import OpenAxes, check_names
from onnxscan.live.other_sizes import OtherSizes
from onnxscan.support.arguments import Export
from onnxscan.support.torch_modules import evaluating, tensors_in


def export(module: Any, how: Export, path: Path) -> OfAModule:
    """One that branches on its data is traced, which holds only for the example's sizes. Raises ModelError."""
    _check(module)
    check_names(how.open_dims)
    examples, errors = list(examples_for(module, how.example)), []
    attempts = (_by_export,) if how.open_dims else (_by_export, _by_tracing)
    for attempt in attempts:
        for example in examples:
            try:
                with _quietly(), evaluating(module), _giving_only_tensors(module), torch.random.fork_rng([]):
                    sizes = attempt(module, example, how, path)
                return OfAModule(attempt is _by_tracing, sizes, OtherSizes(module, example).objection_to)
            except Exception as error:  # It runs the user's own code.
                errors.append(error)
    cause = errors[0].__cause__ or errors[0]
    if not how.open_dims and "deepcopy" not in str(errors[len(examples)]):
        cause = errors[len(examples)]  # Tracing really runs the module, so its error is the plainest.
    reason = " ".join(re.sub(r"\x1b\[[0-9;]*m", "", str(cause)).split())[:400]
    what = f" with {', '.join(how.open_dims)} open, so scan it at each size" if how.open_dims else ""
    raise ModelError(f"{type(module).__name__} cannot be exported{what}: {type(cause).__name__}: {reason}") from cause


def _check(module: Any) -> None:
    name = type(module).__name__
    if not find_spec("onnxscript"):
        raise UsageError("scanning a module needs onnxscan's extra `torch`: pip install onnxscript")
    if any(map(torch.nn.parameter.is_lazy, module.parameters())):
        raise UsageError(f"{name} has lazy layers that have no size yet. Run it once first")
    if any(parameter.is_meta for parameter in module.parameters()):
        raise UsageError(f"{name} has parameters on the meta device. Give them memory with to_empty(device='cpu')")
    if any(isinstance(part, torch.nn.LSTM) and part.proj_size for part in module.modules()):
        raise ModelError(f"{name} cannot be exported: ONNX has no LSTM with a proj_size")


def _giving_only_tensors(module: Any) -> Any:
    """The exporters refuse other objects in a result, such as the cache of a language model."""
    if isinstance(module, torch.jit.ScriptModule):  # It takes no hooks.
        return nullcontext()
    return module.register_forward_hook(lambda _, __, result: tuple(tensor for _, tensor in tensors_in(result)))


def _by_export(module: Any, example: Example, how: Export, path: Path) -> dict[str, int]:
    """Gives the example's size of each dimension that it has opened."""
    options = {"kwargs": example.keywords, "dynamo": True, "optimize": how.is_for_deployment, "verbose": False}
    axes = OpenAxes(module, example, how.open_dims) if how.open_dims else None
    program = torch.onnx.export(module, example.arguments, dynamic_shapes=axes and axes.for_the_exporter, **options)
    program.save(path, external_data=True)
    return axes.sizes if axes else {}


def _by_tracing(module: Any, example: Example, how: Export, path: Path) -> dict[str, int]:
    """It traces a copy, since a real run may change the module, and opens no dimension."""
    options = {"kwargs": example.keywords, "dynamo": False, "do_constant_folding": how.is_for_deployment}
    torch.onnx.export(copy.deepcopy(module), example.arguments, str(path), **options)
    return {}


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporters print pages about what is none of the caller's concern."""
    disabled = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(disabled)
