"""A chat that is a file, with real commands to post to it and read it, for BUS_RAIL2_CMD and its kin.

Run as a script, it is those commands: `script_chat.py post FILE TEXT` and `script_chat.py read FILE`.
"""

import json
import os
import sys


class ScriptChat:
    person = None
    """A command does not say who posted."""

    def __init__(self, folder):
        self.path = os.path.join(folder, "chat.jsonl")
        script = f'"{sys.executable}" -S -E "{os.path.abspath(__file__)}"'
        self.post_command = f'{script} post "{self.path}"'
        self.read_command = f'{script} read "{self.path}"'

    def say(self, text):
        _post(self.path, text)

    def texts(self):
        return _texts(self.path)


def _post(path, text):
    with open(path, "ab", buffering=0) as file:
        file.write(json.dumps(text).encode() + b"\n")


def _texts(path):
    if not os.path.exists(path):
        return []
    with open(path, "rb") as file:
        return [json.loads(line) for line in file if line.endswith(b"\n")]


def _read(path):
    for text in _texts(path):
        for line in text.split("\n"):
            sys.stdout.buffer.write(f"[03:30] <somebody> {line}\n".encode())


if __name__ == "__main__":
    {"post": _post, "read": _read}[sys.argv[1]](*sys.argv[2:])
