"""Whether a model survives a narrower type, where the harm starts, and which nodes must stay in float32."""
