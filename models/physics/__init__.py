"""What spectra and backscatter say with no examples: water, floods, burns, clearings, snow."""
