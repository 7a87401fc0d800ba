"""Users' files: `records` tells their kind, `formats` splits them, and `tables` finds the header."""
