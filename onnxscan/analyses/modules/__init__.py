"""The modules or layers that a model was written with."""
