"""bare_pass.py BUS: call `json.loads` on every line, keep nothing, and print how many there were."""

import glob
import json
import os
import sys


def main(bus: str) -> None:
    count = 0
    for path in glob.glob(os.path.join(glob.escape(bus), "_*", "log-*.jsonl")):
        with open(path, encoding="utf-8") as shard:
            for line in shard:
                json.loads(line)
                count += 1
    print(count)


if __name__ == "__main__":
    main(*sys.argv[1:])
