"""A model's costs at many input sizes."""
