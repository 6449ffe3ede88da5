"""One module for each area, found by its file name.

A module has a docstring that gives its method, and `measure(bench: Bench) -> Iterator[Row]`. It raises `Broken` (see
`require`) on a wrong answer, and `unittest.SkipTest`, as the launchers in tests/support do, when a program is absent.
"""
