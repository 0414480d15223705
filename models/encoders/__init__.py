"""Networks that turn patches into embeddings, each on the fastest path that the machine has."""
