"""The only code that writes models. It never changes the user's file, and holds no copy of the weights.

`flatten.py` turns an opened model into a ModelProto whose weights are only referred to. The passes change that through
onnx-ir, which is imported only for them, and `save.py` streams the weights into the result.
"""
