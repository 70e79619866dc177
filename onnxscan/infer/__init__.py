"""Shapes for every tensor of a model, at one choice of input sizes."""
