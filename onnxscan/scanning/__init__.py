"""The analyses of one case, and the assembly of its Report."""
