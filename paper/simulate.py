"""Test the promises under faults: python paper/simulate.py [--first-seed N] [--runs N] [--planted] [--trace]"""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.dont_write_bytecode = True
    sys.path.insert(1, str(Path(__file__).resolve().parent.parent / "reference"))
    from sim.runner import main

    sys.exit(main(sys.argv[1:]))
