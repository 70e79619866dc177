"""Many models: finding them, scanning them in workers, and holding them to budgets."""
