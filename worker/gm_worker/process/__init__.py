"""A running worker: its connections, supervisor, signals, health, metrics and logs."""
