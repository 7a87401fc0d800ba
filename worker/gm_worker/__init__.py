"""The stream worker around the gmcnn library."""
