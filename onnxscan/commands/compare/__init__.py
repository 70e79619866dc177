"""Two models, or a model and recorded results, on the same inputs."""
