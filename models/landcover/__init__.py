"""Update a land-cover map to a new date without manual samples (after Lin et al. 2019)."""
