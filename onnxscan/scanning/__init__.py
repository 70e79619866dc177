"""A model that is prepared once and evaluated at any sizes, and the assembly of its Report."""
