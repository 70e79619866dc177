"""`onnxscan tune`: the session settings with which a model takes the least memory or time."""
