"""The child's side. It imports neither onnx nor the analyses, so its memory is that of a bare onnxruntime script."""
