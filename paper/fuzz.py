"""Fuzz every parser written here: python paper/fuzz.py [--seed N] [--cases N] [--only TARGET]... [--json FILE]"""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.dont_write_bytecode = True
    sys.path.insert(1, str(Path(__file__).resolve().parent.parent / "reference"))
    from fuzzer.runner import main

    sys.exit(main(sys.argv[1:]))
