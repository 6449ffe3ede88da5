"""The `--json FILE` option of the measuring scripts."""

from __future__ import annotations

import argparse
import json
from pathlib import Path


def add_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", type=_writable, metavar="FILE", help="also write the figures here")


def write(path: Path | None, figures: object) -> None:
    if path:
        path.write_bytes(json.dumps(figures, indent=2).encode() + b"\n")


def _writable(text: str) -> Path:
    """Refused before the run, which may be long."""
    path = Path(text)
    if path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"cannot write {path}; name a file in a folder that exists")
    return path
