"""Finds wording that needs a human's approval, whatever tier its author gave it.

To change a rule, edit the tables in `rules.py`. Most changes add one word to a list. A new act is one row, with its
track, what it does, its verbs and its objects:

    Act("destructive", "formats a disk", "format repartition", words("disk drive partition")),

Add a subject that it should catch, and a harmless one like it, to `tests/protocol/tripwire_subjects.tsv`.
"""
