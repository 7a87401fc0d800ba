"""Ids to scores: compiled for a CPU, Triton for a GPU, or plain torch for any architecture."""
