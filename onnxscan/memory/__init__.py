"""Memory as the graph alone implies it."""
