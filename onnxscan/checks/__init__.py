"""What would go wrong with a model in use. `findings.py` lists the checks, which `check` and `audit` both call."""
