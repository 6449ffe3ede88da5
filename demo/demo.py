"""See twinrail work, offline and with nothing installed: python demo/demo.py [--json FILE | --console]"""

import sys
from pathlib import Path

if __name__ == "__main__":
    here = Path(__file__).resolve().parent
    sys.dont_write_bytecode = True
    sys.path[:0] = [str(here), str(here.parent / "reference")]
    from tour.runner import main

    sys.exit(main(sys.argv[1:]))
