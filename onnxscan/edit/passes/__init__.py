"""Functions that each make one kind of change to an Editor. They address the nodes of the model as it was opened."""
