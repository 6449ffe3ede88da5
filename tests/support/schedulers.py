"""Stand-ins for each system's scheduler, so that no test touches the real one."""

_CRONTAB = """if [ -e "$0.broken" ]; then echo "permission denied" >&2; exit 1; fi
if [ "$1" = - ]; then cat > "$0.table"; elif [ -e "$0.table" ]; then cat "$0.table"
else echo "no crontab for you" >&2; exit 1; fi"""
# `load` exits 0 whatever happens. `bootstrap` fails, also for a job that is loaded already.
_LAUNCHCTL = """echo "$@" >> "$0.calls"
case "$1" in
load) if [ -e "$0.broken" ]; then echo "Load failed: 5: Input/output error" >&2; fi ;;
bootstrap) if [ -e "$0.broken" ] || [ -e "$0.loaded" ]; then
    echo "Bootstrap failed: 5: Input/output error" >&2; exit 5; fi; : > "$0.loaded" ;;
bootout) rm "$0.loaded" ;;
esac"""


def put_schedulers(folder):
    """The table is kept in `crontab.table`, and the other programs' arguments in `NAME.calls`."""
    put_script(folder / "crontab", _CRONTAB)
    put_script(folder / "launchctl", _LAUNCHCTL)
    for name in ("systemctl", "schtasks"):
        put_script(folder / name, 'echo "$@" >> "$0.calls"')


def put_script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
