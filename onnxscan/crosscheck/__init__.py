"""Do frameworks, exporters and devices compute the same thing?"""
