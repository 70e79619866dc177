"""Receptive fields: which input positions each element depends on, followed exactly for every phase and channel."""
