"""The delivery loop and what it is made of. Start at `loop`."""
