"""The land-cover tools: each step of the update, the whole of it, and its assessment."""
