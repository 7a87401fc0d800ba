"""How good a model is, and how sound its data."""
