"""Whether a module does at another size what it did at its example's, which is all that its export knows."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

from onnxscan.graph.ir import Dims, show
from onnxscan.live.examples import Example
from onnxscan.support.torch_modules import tensors_in


class _Steps(TorchFunctionMode):  # type: ignore[misc]
    """Records the functions of torch that give tensors."""

    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        result = function(*arguments, **(keywords or {}))
        if any(tensors_in(result)):
            self.names.append(function.__name__)
        return result


class OtherSizes:
    """Runs a copy of the module on tensors that have shapes and no values, so that any size is quick."""

    def __init__(self, module: Any, example: Example) -> None:
        self._module, self._example = module, example
        self._own = [tuple(tensor.shape) for tensor in example.tensors]
        self._at_the_example: tuple[list[str], list[Dims]] | None = None

    def objection_to(self, inputs: Sequence[Dims | None], outputs: Sequence[Dims | None]) -> str | None:
        """Says why the export, whose graph has these shapes, does not stand for the module there."""
        if list(inputs) == self._own:
            return None
        place = f"At {', '.join(map(show, inputs))}"
        self._at_the_example = self._at_the_example or self._run(self._own)
        if self._at_the_example is None or len(inputs) != len(self._own):
            return f"{place} it is not known what the module does, since it depends on its data. Scan it at that size"
        found = self._run(inputs)
        known = [(ours, theirs) for ours, theirs in zip(outputs, found[1] if found else (), strict=False) if ours]
        has_other_outputs = any(None not in ours and ours != theirs for ours, theirs in known)
        if found is None or found[0] != self._at_the_example[0] or has_other_outputs:
            return f"{place} the module takes other steps than for its example. Give it an example of that size"
        return None

    def _run(self, shapes: Sequence[Any]) -> tuple[list[str], list[Dims]] | None:
        """Gives the steps and the shapes of the results, or None if the module fails."""
        remaining, mode = iter(shapes), FakeTensorMode(allow_non_fake_inputs=True)
        try:
            weights = (*self._module.parameters(), *self._module.buffers())
            module = copy.deepcopy(self._module, {id(each): mode.from_tensor(each) for each in weights}).eval()
            with mode, torch.no_grad():
                example = tree_map_only(
                    torch.Tensor, lambda x: torch.empty(next(remaining), dtype=x.dtype, device=x.device), self._example
                )
                with _Steps() as steps:
                    result = module(*example.arguments, **example.keywords)
        except Exception:  # It runs the user's own code.
            return None
        return steps.names, [tuple(tensor.shape) for _, tensor in tensors_in(result)]
