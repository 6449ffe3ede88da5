"""Run the tests with no other set-up: python tests/run.py [PYTEST ARGUMENTS]

pytest, mypy and Playwright go into a virtual environment: `.venv` in the checkout, or what TWINRAIL_TEST_VENV names.
The tests run in parallel, unless one file is named or -k, -s or --pdb is given. `-n N` sets the number of workers.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def main():
    folder = Path(os.environ.get("TWINRAIL_TEST_VENV") or ROOT / ".venv")
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        venv.create(folder, with_pip=True, symlinks=os.name != "nt")
    install = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if failed := subprocess.call([*install, "pip>=22.3", "pytest>=8", "pytest-xdist>=3.5", "mypy>=1.10"]):
        return failed
    if subprocess.call([*install, "--only-binary", ":all:", "playwright>=1.45"]):
        print("Playwright could not be installed, so the console's browser tests will skip", file=sys.stderr)
    return subprocess.call([python, "-m", "pytest", "-n", "auto", "--dist", "loadgroup", *sys.argv[1:]], cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main())
