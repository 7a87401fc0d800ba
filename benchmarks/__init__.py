"""Speed, latency and memory, measured side by side. docs/speed.md has the commands and the figures."""
