"""Find the places in an index that look like an example."""
