"""Many models: finding them, scanning them in workers, budgets, and what changed between two."""
