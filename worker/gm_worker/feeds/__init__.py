"""Raw messages to posts, one platform a file. `shapes` lists the platforms in the order they are tried."""
