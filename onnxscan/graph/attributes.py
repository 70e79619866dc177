"""A node's attributes, read by type. A file can hold anything, so each reader checks what it finds."""

from collections.abc import Iterable
from typing import Any, Self, TypeVar

from onnx import AttributeProto, TensorProto, helper

from onnxscan.graph.faults import Invalid

Item = TypeVar("Item")


class Attributes(dict[str, Any]):
    """A single value without a default is required. A list that is left out is empty."""

    @classmethod
    def parse(cls, protos: Iterable[AttributeProto]) -> Self:
        return cls({proto.name: _plain(helper.get_attribute_value(proto)) for proto in protos})

    def integer(self, name: str, default: int | None = None) -> int:
        return self._one(name, int, default)

    def flag(self, name: str, default: bool = False) -> bool:
        return bool(self._one(name, int, default))

    def text(self, name: str, default: str | None = None) -> str:
        return self._one(name, str, default)

    def tensor(self, name: str) -> TensorProto:
        return self._one(name, TensorProto, None)

    def integers(self, name: str, required: bool = False) -> tuple[int, ...]:
        return self._many(name, int, required)

    def floats(self, name: str, required: bool = False) -> tuple[float, ...]:
        return self._many(name, float, required)

    def texts(self, name: str, required: bool = False) -> tuple[str, ...]:
        return self._many(name, str, required)

    def _one(self, name: str, kind: type[Item], default: Item | None) -> Item:
        value = self.get(name, default)
        if value is None:
            raise Invalid(f"it lacks the attribute {name}")
        if not isinstance(value, kind):
            raise Invalid(f"its attribute {name} is no {kind.__name__}")
        return value

    def _many(self, name: str, kind: type[Item], required: bool) -> tuple[Item, ...]:
        if required and name not in self:
            raise Invalid(f"it lacks the attribute {name}")
        values = self.get(name, ())
        if not isinstance(values, tuple) or (values and not isinstance(values[0], kind)):
            raise Invalid(f"its attribute {name} is no list of {kind.__name__}")
        return values


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_plain, value))
    return value.decode(errors="replace") if isinstance(value, bytes) else value
