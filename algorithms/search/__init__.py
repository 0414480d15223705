"""The tools that index imagery and search it."""
