"""What a runtime does with a graph. `backend.py` has the interface, and `registry.py` lists the back ends."""
