"""The one place that names private modules of the standard library, each because it shortens every command.

The public module around each adds nothing that twinrail uses. On CPython 3.11, loading `hashlib` takes 3.6 ms longer,
`sqlite3` 3.0 ms, `datetime` 1.7 ms, `threading` 2.0 ms and `socket` 3.7 ms, where a command's floor is about 45 ms.
"""

__all__ = ["datetime", "sha256", "socket", "sqlite3", "thread", "timedelta"]

import _thread as thread
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import _socket as socket
    import sqlite3
    from datetime import datetime, timedelta
    from hashlib import sha256
else:
    import _socket as socket

    try:
        import _sqlite3 as sqlite3
        from _datetime import datetime, timedelta

        if sys.version_info >= (3, 12):
            from _sha2 import sha256
        else:
            from _sha256 import sha256
    except ImportError:
        import sqlite3
        from datetime import datetime, timedelta
        from hashlib import sha256
