"""onnxruntime's CPU and CUDA providers, and what the two share."""
