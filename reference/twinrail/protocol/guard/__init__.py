"""The guard's rules: what a shell command would do, and when an approval releases it.

To add a rule, put a row under its reason in `rules.py`, and an example into `tests/protocol/guard/held.txt`, with its
harmless neighbour in `everyday.txt`. A row is a list of fields:

    docker|podman ... down -v|--volumes !~*test*

    the first           The program, in lower case, without its folder or `.exe`.
    down                The next word of the subcommand, in lower case. Options before it are passed over.
    ...                 Any number of words.
    -v, --acl=public    An option, anywhere. Also in a cluster such as `-tv`, or with its value as the next word.
    ~word               Any argument, in lower case.
    $name=value         A variable that the line sets, in lower case.
    !-n, !~word         Only if that is absent.

`|` parts alternatives, and after the first field `*` stands for any text. A row in `PRACTICE` exempts a call from the
other rows. A program that runs another command is a row in `wrappers.py`. The names of build output, data and secrets
are in `paths.py`.

Every branch of a line counts as taken. A line is held unread if it is nested more than about 12 deep, or has more than
about 800 commands or 4,000 words. A quoted here-document may hold 200 KB.
"""
