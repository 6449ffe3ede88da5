"""`protocol_guards.py selftest`."""

from __future__ import annotations

from twinrail.cli.call import Call
from twinrail.protocol.decisions.probes import trials


def selftest(call: Call) -> int:
    call.args.end()
    rows = list(trials())
    lines = (
        f"{'PASS' if passes and stops else 'FAIL'} {name}: "
        f"the good case is {'let through' if passes else 'stopped'}, the bad one {'stopped' if stops else 'is not'}"
        for name, passes, stops in rows
    )
    call.answer(
        [{"guard": name, "passes": passes, "stops": stops} for name, passes, stops in rows], lambda: "\n".join(lines)
    )
    return int(not all(passes and stops for _, passes, stops in rows))
