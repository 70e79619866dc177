"""The devices that memory and time are predicted for."""
