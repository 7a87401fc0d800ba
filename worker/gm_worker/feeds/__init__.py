"""Raw messages to posts, one platform a file. `reader` lists the platforms in the order they are tried."""
