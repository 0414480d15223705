"""The tools that map disasters from a few examples and words."""
