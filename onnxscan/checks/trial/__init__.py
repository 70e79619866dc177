"""Asking the installed onnxruntime whether it loads and runs a model."""
