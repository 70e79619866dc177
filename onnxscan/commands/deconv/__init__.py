"""One transposed convolution in every framework, each against our own float64 implementation."""
