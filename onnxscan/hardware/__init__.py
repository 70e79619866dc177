"""The devices that memory and time are predicted for."""

import os
from typing import TypeAlias

TargetName: TypeAlias = str | os.PathLike[str]
"""A name that `onnxscan targets` lists, or the path of a file."""
