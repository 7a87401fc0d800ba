"""Builds the bases and starters that the package ships: `python -m devtools.pretraining --help`."""
