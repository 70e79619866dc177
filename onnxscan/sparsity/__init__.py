"""Zeros among the weights, and the products that they save."""
