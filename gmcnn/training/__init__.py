"""From labelled posts to a model folder. `recipe` holds the steps in order."""
