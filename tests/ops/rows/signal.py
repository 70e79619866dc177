"""Fourier transforms and their windows."""

from tests.ops.row import Row

SIZE = "n = Size(x)"
"""A window of a stored size would be a free node."""

ROWS = [
    Row("DFT(x)", "float[2,8,1]", flops=2 * 5 * 8 * 3),
    Row("DFT<onesided=1>(x, n)", "float[2,8,1]", {"n": 16}, flops=2 * 5 * 16 * 4),
    Row("STFT(x, step, w)", "float[1,16,1]", {"step": 4, "w": (8,)}, flops=3 * 5 * 8 * 3),
    *(Row(f"{name}Window(n)", "float[8]", before=SIZE, flops=8 * 4) for name in ("Blackman", "Hamming", "Hann")),
    Row(
        "MelWeightMatrix(bins, n, rate, low, high)",
        "float[16]",
        {"bins": 3, "rate": 8000, "low": 0.0, "high": 4000.0},
        before=SIZE,
        flops=(16 // 2 + 1) * 3 * 4,
    ),
]
