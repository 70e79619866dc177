"""Export a module. For counting nothing is folded, so that each layer keeps its own nodes and weights."""

import copy
import io
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout
from importlib.util import find_spec
from inspect import signature
from pathlib import Path
from typing import Any

import torch

from onnxscan.errors import ModelError, UsageError
from onnxscan.live.examples import Example, examples_for
from onnxscan.live.open_axes import check_names, open_axes
from onnxscan.support.arguments import Export
from onnxscan.support.torch_modules import evaluating, tensors_in


def export(module: Any, how: Export, path: Path) -> bool:
    """Gives whether the module had to be traced, as one that branches on its data does. Raises ModelError."""
    _check(module)
    check_names(how.open_dims)
    examples, errors = list(examples_for(module, how.example)), []
    for attempt in (_by_export, _by_tracing):
        for example in examples:
            try:
                with _quietly(), evaluating(module), _giving_only_tensors(module), torch.random.fork_rng([]):
                    attempt(module, example, how, path)
                return attempt is _by_tracing
            except Exception as error:  # It runs the user's own code.
                errors.append(error)
    traced = errors[len(examples)]  # Tracing really runs the module, so its error is the plainest.
    cause = errors[0].__cause__ or errors[0] if "deepcopy" in str(traced) else traced
    reason = " ".join(re.sub(r"\x1b\[[0-9;]*m", "", str(cause)).split())[:400]
    raise ModelError(f"{type(module).__name__} cannot be exported: {type(cause).__name__}: {reason}") from cause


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


def _by_export(module: Any, example: Example, how: Export, path: Path) -> None:
    options = {"kwargs": example.keywords, "dynamo": True, "optimize": how.is_for_deployment, "verbose": False}
    if how.open_dims:
        by_place = tuple(open_axes(module, value, how.open_dims) for value in example.arguments)
        by_name = {name: open_axes(module, value, how.open_dims) for name, value in example.keywords.items()}
        options["dynamic_shapes"] = by_name or by_place
    torch.onnx.export(module, example.arguments, **options).save(path, external_data=True)


def _by_tracing(module: Any, example: Example, how: Export, path: Path) -> None:
    """On a copy, since a real run may change the module."""
    options = {"kwargs": example.keywords, "dynamo": False, "do_constant_folding": how.is_for_deployment}
    if how.open_dims:
        order = list(signature(module.forward).parameters)
        given = dict(zip(order, example.arguments, strict=False)) | example.keywords
        tensors = {name: given[name] for name in order if isinstance(given.get(name), torch.Tensor)}
        options["input_names"] = list(tensors)
        options["dynamic_axes"] = {name: open_axes(module, value, how.open_dims) for name, value in tensors.items()}
    torch.onnx.export(copy.deepcopy(module), example.arguments, str(path), **options)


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
