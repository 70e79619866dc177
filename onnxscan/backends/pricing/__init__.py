"""What a kernel costs on a GPU and on a CPU."""
