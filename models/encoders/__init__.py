"""Networks that turn chips into embeddings, each on the fastest path that the machine has."""
