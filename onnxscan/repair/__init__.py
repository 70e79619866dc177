"""Chooses the sizes at which the passes of `edit/` see a model, and applies them one after the other, in memory."""
