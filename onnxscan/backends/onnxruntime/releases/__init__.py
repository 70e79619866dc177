"""What each release of onnxruntime knows. scripts/make_release_tables.py writes the tables from the releases."""
