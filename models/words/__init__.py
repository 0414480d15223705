"""Class descriptions, and what they mean to an encoder."""
