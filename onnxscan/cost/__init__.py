"""MACs, FLOPs and memory traffic of each op, from a registry of small rules."""

from onnxscan.cost import rules

__all__ = ["rules"]  # Imported so that the built-in rules are registered before any other.
