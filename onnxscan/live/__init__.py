"""Export a live PyTorch module, so that every command can open it as a model."""
