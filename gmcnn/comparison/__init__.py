"""Architectures and classical baselines side by side, and the sweep of the chunk count."""
