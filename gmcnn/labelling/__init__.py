"""Choosing posts to label, and the models that label them."""
