"""Text to ids, by one path for training and serving: pack, normalise, segment, tokenise, look up."""

# Part of every model's fingerprint. Raise it with any change that gives some text other ids.
TEXT_VERSION = 2
