"""One torch architecture a file, over shared layers. `registry` lists them."""
