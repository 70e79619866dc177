"""Which input sizes a model takes: found by walking it at one size after another, without running it."""
