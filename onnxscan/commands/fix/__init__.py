"""`onnxscan fix`: repair a model, and prove that it still computes the same."""
