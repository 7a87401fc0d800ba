"""Text to ids, by one path for training and serving: pack, normalise, segment, tokenise, look up."""
