"""A pseudo-terminal that keeps what is written to it. Where the system has none, it is a pipe."""

from __future__ import annotations

import os
import sys
import threading


class Terminal:
    AVAILABLE = sys.platform != "win32"

    def __enter__(self) -> Terminal:
        self._screen, self.fd = os.pipe() if sys.platform == "win32" else os.openpty()
        self.text = ""
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.fd)
        self._reader.join(10)
        os.close(self._screen)

    def _read(self) -> None:
        try:
            while data := os.read(self._screen, 65536):
                self.text += data.decode(errors="replace")
        except OSError:
            pass  # This is how Linux says that the other end has closed.
