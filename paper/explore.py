"""Check every history of one decision among three machines: python paper/explore.py [--depth N] [--json FILE]"""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.dont_write_bytecode = True
    sys.path.insert(1, str(Path(__file__).resolve().parent.parent / "reference"))
    from explorer.runner import main

    sys.exit(main(sys.argv[1:]))
