"""From a file to a graph with shapes. Weights stay in their files until someone asks for them."""
