"""Models to results: the tagger, the result itself, swapping models, and the vocabulary cache."""
