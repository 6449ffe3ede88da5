"""Build the tables and plots from paper/results.json: python paper/report.py [--check] [--measure PART]..."""

import sys
from pathlib import Path

if __name__ == "__main__":
    root = Path(__file__).resolve().parent.parent
    sys.dont_write_bytecode = True
    sys.path[1:1] = [str(root / "reference"), str(root / "tests")]
    from reporter.runner import main

    sys.exit(main(sys.argv[1:]))
