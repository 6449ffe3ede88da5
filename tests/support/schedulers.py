"""Stand-ins for each system's scheduler, so that no test touches the real one."""

_CRONTAB = """if [ -e "$0.broken" ]; then echo "permission denied" >&2; exit 1; fi
if [ "$1" = - ]; then cat > "$0.table"; elif [ -e "$0.table" ]; then cat "$0.table"
else echo "no crontab for you" >&2; exit 1; fi"""


def put_schedulers(folder):
    """The table is kept in `crontab.table`, and the other programs' arguments in `NAME.calls`."""
    put_script(folder / "crontab", _CRONTAB)
    for name in ("systemctl", "launchctl", "schtasks"):
        put_script(folder / name, 'echo "$@" >> "$0.calls"')


def put_script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
