"""Scan a live PyTorch module, by way of an export."""
