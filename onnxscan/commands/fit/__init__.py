"""`onnxscan fit`: the largest size, or the best tile, that keeps to some limits."""
