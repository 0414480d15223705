"""Map disasters from a few examples and words, or from none."""
