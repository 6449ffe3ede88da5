"""One module for each story, told in the order of their file names.

A module has a docstring, whose first line is its title, and `play(stage: Stage) -> None`. It uses only the public
library, makes at least one `stage.check`, and raises `Skip` if it cannot run on this machine.
"""
