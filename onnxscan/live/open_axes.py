"""Which axes of a module's example inputs the names of dimensions stand for."""

import copy
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_map, tree_map_only

from onnxscan.errors import UsageError
from onnxscan.live.examples import Example

_OF_MAPS = {4: ("height", "width"), 5: ("depth", "height", "width")}
_LENGTHS = "length", "sequence"
_WITH_CHANNELS = nn.Conv1d, nn.ConvTranspose1d, nn.BatchNorm1d, nn.InstanceNorm1d
NAMES = "batch", *_OF_MAPS[5], *_LENGTHS


class _Reached(Exception):
    """Ends a run at a layer, and holds the shape of that layer's input."""


def check_names(names: Collection[str]) -> None:
    if unknown := [name for name in names if name not in NAMES]:
        raise UsageError(f"a module has no dimension named {unknown[0]}. Its dimensions are called {', '.join(NAMES)}")


class OpenAxes:
    def __init__(self, module: Any, example: Example, names: Collection[str]) -> None:
        self._module, self._example, self._names = module, example, names
        self._has_time_first = _has_time_first(module, example)
        self._first_layer = next((part for part in module.modules() if list(part.parameters(recurse=False))), None)
        self.sizes: dict[str, int] = {}
        """Those of the open dimensions in the example."""
        self.for_the_exporter = tree_map(self._of, example.keywords or example.arguments)

    def _of(self, value: Any) -> dict[int, str] | None:
        """Gives the name of each axis of this input that is to be open, or None if it is no tensor."""
        if not isinstance(value, torch.Tensor):
            return None
        axes = {axis: name for axis, name in self._all_axes(value).items() if name in self._names}
        for axis, name in axes.items():
            self.sizes.setdefault(name, value.shape[axis])
        # An axis of another size, as in a table that all samples share, is not that dimension.
        return {axis: name for axis, name in axes.items() if value.shape[axis] == self.sizes[name]}

    def _all_axes(self, tensor: Any) -> dict[int, str]:
        length = next((name for name in _LENGTHS if name in self._names), _LENGTHS[0])
        if self._is_a_state(tensor):
            return {1: "batch"}
        if tensor.ndim in (2, 3) and self._has_time_first:
            return {0: length, 1: "batch"}
        if tensor.ndim == 3:
            return {0: "batch", 2 if isinstance(self._first_layer, _WITH_CHANNELS) else 1: length}
        if tensor.ndim == 2 and not (tensor.is_floating_point() and isinstance(self._first_layer, nn.Linear)):
            return {0: "batch", 1: length}
        return {0: "batch", **dict(enumerate(_OF_MAPS.get(tensor.ndim, ()), 2))} if tensor.ndim else {}

    def _is_a_state(self, tensor: Any) -> bool:
        """A recurrent layer's state has the batch on its second axis, whatever its input has."""
        cells = [part for part in self._module.modules() if isinstance(part, nn.RNNBase)]
        ends = [(cell.num_layers * (1 + cell.bidirectional), cell.hidden_size) for cell in cells]
        return tensor is not self._example.tensors[0] and tensor.ndim == 3 and tuple(tensor.shape[::2]) in ends


def _has_time_first(module: Any, example: Example) -> bool:
    """Tells whether the inputs' first axis reaches a layer as its time. A copy is run with that axis doubled."""
    if not any(getattr(part, "batch_first", True) is False for part in module.modules()):
        return False

    def stop(layer: Any, arguments: tuple[Any, ...]) -> None:
        raise _Reached(arguments[0].shape)

    probe, first, shapes = copy.deepcopy(module), example.tensors[0], []
    for part in probe.modules():
        if getattr(part, "batch_first", True) is False:
            part.register_forward_pre_hook(stop)
    doubled = tree_map_only(torch.Tensor, lambda x: torch.cat([x, x]) if x.shape[:1] == first.shape[:1] else x, example)
    for each in (example, doubled):
        with suppress(Exception), torch.no_grad():  # It runs the user's own code.
            try:
                probe(*each.arguments, **each.keywords)
            except _Reached as reached:
                shapes.append(reached.args[0])
    return len(shapes) == 2 and shapes[0][0] != shapes[1][0]
