"""The steps in which an operator's `field` rule says how it moves the positions of the model's input."""
