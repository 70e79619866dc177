"""Passes that move a model to another opset."""
