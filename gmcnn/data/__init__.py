"""Users' files: `files` opens them, `formats` splits them into records, `rows` finds the columns."""
