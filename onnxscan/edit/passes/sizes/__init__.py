"""Open a height, a width or a length: the targets of Reshape, Expand and Resize follow it.

The model is walked at a second size. Each of those nodes is given the shape that its inputs then call for, and is
rewritten if it gives another as it stands. Whatever still does not fit holds the size in a way that has no rewrite.
"""
