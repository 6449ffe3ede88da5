"""Write the benchmark's synthetic ledger to a new folder, to profile with: python paper/make_ledger.py DIR EVENTS"""

import argparse
import sys
from pathlib import Path

if __name__ == "__main__":
    sys.dont_write_bytecode = True
    sys.path.insert(1, str(Path(__file__).resolve().parent.parent / "reference"))
    from bench.history import History
    from bench.stories import ME

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("events", type=int, metavar="EVENTS")
    parser.add_argument("--open-tasks", type=int, default=0, metavar="N")
    options = parser.parse_args()
    folder = options.folder.resolve()
    if folder.exists():
        parser.error(f"{folder} exists; name a new folder")
    History(folder / "bus", options.events, options.open_tasks).add_news()
    print(f"MACHINE_KEY={ME} MACHINE_BUS_DIR={folder / 'bus'} TWINRAIL_STATE_DIR={folder / 'state'}")
