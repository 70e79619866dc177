"""Plumbing that knows nothing of models: files, typed notation and progress bars."""
