"""Kernels, and the means to fuse them, which all back ends share."""
