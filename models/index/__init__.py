"""The index: every tile of a grid encoded once, hashed, and stored for all later questions."""
