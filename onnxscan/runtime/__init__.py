"""Executing models in onnxruntime, always in a child process, so that a crash or a full memory costs only that run."""
