"""`python -m tests.simulation` runs the loop through seeded fault schedules, in memory, and checks each."""

import argparse
import logging
import sys
from collections import Counter

from tests.simulation.schedule import Schedule


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--schedules", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    options = parser.parse_args()
    # One schedule alone shows the workers' logs.
    logging.basicConfig(level=logging.INFO if options.schedules == 1 else logging.CRITICAL)
    faults, failures = Counter(), 0
    for seed in range(options.seed, options.seed + options.schedules):
        schedule = Schedule(seed)
        if problems := schedule.run():
            failures += 1
            print(f"Seed {seed}: {', '.join(sorted(problems))}")
        faults += schedule.faults
    print(f"{options.schedules:,} schedules, {faults.total():,} faults, {failures} failed: {dict(faults)}")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
