"""Memory and time on a target, without running the model. This is one path for all back ends."""
