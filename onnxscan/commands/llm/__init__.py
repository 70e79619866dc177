"""What a request to a language model costs."""
