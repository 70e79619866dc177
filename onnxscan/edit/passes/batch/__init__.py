"""The pass that opens a batch.

Every tensor that depends on an input holds, for each sample, what it held for a sample of the export. `layout.py` knows
where in it the samples lie. Every other tensor keeps the values of the export, and is repeated where it meets the
samples. So a size, an index or a class token that was traced for one batch serves each sample of any other.
"""
