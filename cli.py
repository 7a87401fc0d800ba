"""Runs gm-worker from a checkout: `python cli.py demo`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "worker"))

if __name__ == "__main__":
    from gm_worker.commands.app import main

    main()
