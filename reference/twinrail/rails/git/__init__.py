"""A Git remote as a rail.

It holds two kinds of ref, in whose names a dot is written `+`:

    refs/twinrail/events/MACHINE                commits with no files, the subject "twinrail 1", and rows as their body
    refs/twinrail/files/MACHINE+TIME-HASH+bin   one handed-over file

A machine writes only the refs that bear its name, and nothing is merged or forced. It posts its whole journal when the
rail is added, and nothing else: not the events that it took back from a folder after losing its local state.
"""
