"""Train one classifier across sites that exchange only model files."""
