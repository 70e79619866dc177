"""The shapes of one node's outputs: by a rule of ours if there is one, else by onnx."""

from onnxscan.graph.shapes import classical, layers, microsoft, movement, sequences

__all__ = ["classical", "layers", "microsoft", "movement", "sequences"]  # Imported so that their rules register.
