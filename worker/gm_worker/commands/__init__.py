"""Thin Typer commands. `app` lists them, and imports only the one that is run."""
