"""A chat that is reached through the user's own commands."""

from __future__ import annotations

import os
import shutil
import sys

from twinrail.protocol.errors import BadInput
from twinrail.rails import frames
from twinrail.rails.chat.rail import ChatPage, ChatPost, ChatRail
from twinrail.rails.rail import Deadline, Memo, RailDown
from twinrail.system.processes import Child, split_command

MAX_OUTPUT_BYTES = 4 << 20

# cmd.exe reads a batch file's arguments as code, and no quoting holds through every way that a script may use them.
_BATCH_SAFE = str.maketrans('"%!^&|<>()', "'\u066a\u01c3\u02c6+\u00a6\u2039\u203a[]")


class CommandRail(ChatRail):
    """Posts by running `post_command TEXT`. With a `read_command`, which prints the chat's recent text, it is two-way.

    A command that cannot be run is a rail that is down, not an error in the settings: the other rails go on.
    """

    # The service is unknown, so this suits the strictest common one, and the argument limit of every system.
    max_post = 1900

    def __init__(self, name: str, post_command: str, read_command: str | None = None) -> None:
        super().__init__(name, two_way=bool(read_command and read_command.strip()))
        self._post_command = post_command
        self._read_command = read_command or ""
        self._batch = sys.platform == "win32" and _runs_batch_file(post_command)
        if self._batch:
            self.separator = " · "

    def escape(self, line: str) -> str:
        return line.translate(_BATCH_SAFE) if self._batch else line

    def send(self, post: ChatPost, memo: Memo, deadline: Deadline) -> bool:
        text = post.text + self.separator + post.frame if post.frame else post.text
        # On POSIX this hands over UTF-8 whatever the locale is.
        argument = self.escape(text) if self._batch else os.fsdecode(text.encode())
        _run("the post command", self._post_command, [argument], deadline)
        return True

    def fetch(self, memo: Memo, deadline: Deadline) -> ChatPage:
        if not self.two_way:
            return ChatPage()
        output = _run("the read command", self._read_command, [], deadline)
        # Frames are ASCII, so this finds them in any encoding, UTF-16 included.
        return ChatPage([output.replace(b"\0", b"").decode("latin-1")])

    def bodies(self, page: ChatPage, memo: Memo) -> list[str]:
        """The command prints the same posts again and again, so leave out those that it printed last time."""
        found = {frames.digest(body): body for body in super().bodies(page, memo)}
        seen = set(memo.get("seen", "").split())
        memo["seen"] = " ".join(found)
        return [body for name, body in found.items() if name not in seen]


def _runs_batch_file(command: str) -> bool:
    try:
        words = split_command(command, "the command")
    except BadInput:
        return False
    # Windows ignores dots and spaces at the end of a file name.
    names = [name.lower().rstrip(". ") for name in (shutil.which(words[0]) or words[0], *words[1:])]
    shell = names[0].replace("\\", "/").rpartition("/")[2] in ("cmd", "cmd.exe")
    return shell or any(name.endswith((".bat", ".cmd")) for name in names)


def _run(what: str, command: str, arguments: list[str], deadline: Deadline) -> bytes:
    """The end of what the command printed. Errors quote neither the command nor its output: both may hold tokens."""
    try:
        with Child([*split_command(command, what), *arguments], merge_stderr=False) as child:
            code = child.wait(deadline.left_s())
            if code is None:
                raise TimeoutError
            if code:
                raise RailDown(f"{what} exited with code {code}; run it by hand to see why")
            return child.tail(MAX_OUTPUT_BYTES)
    except TimeoutError:
        raise RailDown(f"{what} did not finish in time and was stopped") from None
    except BadInput as error:
        raise RailDown(str(error)) from None
    except OSError as error:
        raise RailDown(f"{what} could not be started ({error.strerror}); check its path and permissions") from None
    except ValueError:
        raise RailDown(f"{what} holds a character that no command line can; retype it") from None
