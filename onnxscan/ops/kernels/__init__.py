"""What a runtime makes of the nodes: which it fuses into one kernel, and which layouts it gives their tensors."""
