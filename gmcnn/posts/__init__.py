"""Bytes, rows and files to posts, by one path for training and serving.

`reader` reads one message, by the shapes in `platforms`. `rows` turns each row of a file into a message
for that same reader, and `dataset` adds the labels.
"""
