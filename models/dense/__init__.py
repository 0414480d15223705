"""Dense features: a vector for each patch of an image, computed by window and kept."""
