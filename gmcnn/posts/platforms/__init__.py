"""The shapes of messages, a file for each source. `shape` says what such a file provides."""
