"""Classes to the pixel, from examples, names or a saved model."""
