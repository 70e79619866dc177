"""Full float32 in PyTorch on a GPU, where TF32 would round every product to 10 bits."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def without_tf32(torch: Any) -> Iterator[None]:
    """Switch TF32 off inside the block, and put the program's own settings back afterwards."""
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    exact: object
    try:
        name, exact = "allow_tf32", False
        owners = [matmul, cudnn]
        before = [owner.allow_tf32 for owner in owners]
    except RuntimeError:  # The program has used PyTorch's newer settings, which must not be mixed with these.
        name, exact = "fp32_precision", "ieee"
        owners = [matmul, cudnn.conv, cudnn.rnn]
        before = [owner.fp32_precision for owner in owners]
    changed = [(owner, value) for owner, value in zip(owners, before, strict=True) if value != exact]
    for owner, _ in changed:
        setattr(owner, name, exact)
    try:
        yield
    finally:
        for owner, value in changed:
            setattr(owner, name, value)
