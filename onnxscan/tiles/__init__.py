"""Running a large image or volume in pieces."""
