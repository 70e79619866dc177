"""All that is known of each operator. `entry.py` says what an entry holds, and `families/` has the entries."""

from onnxscan.ops import families

__all__ = ["families"]  # Imported so that the built-in operators are defined before any is looked up.
