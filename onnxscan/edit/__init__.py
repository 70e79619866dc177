"""The only code that writes models. It never changes the user's file, and holds no copy of the weights.

`editor.py` loads a model without loss, the functions of `passes/` change it, and `publish.py` applies some of them, has
the result proven, and puts it in place. `flatten.py` makes the plain copies that are profiled.
"""
