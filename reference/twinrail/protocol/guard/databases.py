"""What the statements given to a database client would do."""

from __future__ import annotations

import re
from collections.abc import Iterator

from twinrail.protocol.guard.call import Call, any_like, like, words_of
from twinrail.protocol.guard.paths import Path, Place, joined
from twinrail.protocol.guard.wrappers import INTERPRETERS, calls_in_code, inline_code, without_literals

_SQL_CLIENTS = (
    "psql|pgcli|mysql|mariadb|mycli|sqlite|sqlite3|litecli|duckdb|sqlcmd|invoke-sqlcmd|sqlplus|isql|usql|cqlsh|cockroach"
    "|clickhouse|clickhouse-client|snowsql|snow|bq|trino|presto|hive|beeline|spark-sql|influx|cypher-shell|turso|dolt"
    "|wrangler|prisma|pscale|heroku|supabase|db2|ysqlsh"
)
_SCRIPTED_CLIENTS = "mongo|mongosh|rails|manage.py|django-admin|artisan"
_VALUED = "-c|-e|-f|-h|-U|-u|-P|-p|-q|-Q|-S|-i|-cmd|--command|--execute|--eval|--host|--user|--username|--port|--file"
_NOT_SQL = r"'[^']*'|--[^\n]*|/\*[^*]*\*/"
_DESTROYING_METHODS = (
    ".dropdatabase(|.drop(|.deletemany(|.remove({}|.dropuser(|.dropallusers(|.drop_all(|.drop_database(|.flushall("
    "|.terminate_instances(|.delete_bucket(|.delete_db_instance(|.delete_table("
    "|.flushdb(|.delete_all|.destroy_all|.all().delete(|::truncate(|.updatemany({},|.delete_many({}|.dropindexes("
)
_ERASING_STATEMENTS = (
    "reset master*|purge *logs *|alter table * truncate *|restore database *|create or replace table *"
    "|insert overwrite *"
)
_ERASES = "erases data in a database"


def database_risks(call: Call, place: Place) -> Iterator[str]:
    if like(call.name, _SQL_CLIENTS) and not _is_scratch(call, place):
        scripts = [*call.values("-f|--file|-i"), *(path for mark, path in call.redirects if mark == "<")]
        if any_like((word for path in scripts for word in words_of(path)[-3:]), "drop|truncate|wipe|purge"):
            yield _ERASES
        for text in [*map(_without_option, call.args), *call.stdin]:
            yield from _sql_risks(text)
        # A query that writes statements, piped to a second client.
        for arg in (arg for each in call.piped if like(each.name, _SQL_CLIENTS) for arg in each.args):
            yield from _sql_risks(";".join(arg.split("'")[1::2]))
    elif call.matches("curl ~*:8123*|*/sql*|*/query*"):
        yield from _sql_risks(";".join(call.values("-d|--data|--data-binary")))
    elif like(call.name, "redis-cli|valkey-cli|keydb-cli|nc"):
        if any_like((word.lower() for text in call.stdin for word in text.split()), "flushall|flushdb|flush_all"):
            yield _ERASES
    elif like(call.name, _SCRIPTED_CLIENTS) and not _is_scratch(call, place):
        yield from _code_risks(" ".join([*call.args, *call.stdin]))
    elif like(call.name, INTERPRETERS) and (code := inline_code(call)) and ":memory:" not in code:
        for before, literals in calls_in_code(code):
            if literals and before.endswith(("execute", "executescript", "query", "exec")):
                yield from _sql_risks(literals[0])
        # Text in quotes is being written or looked for, and `drop` is also what a data frame does.
        yield from _code_risks(without_literals(code).replace(".drop(", ""))


def _is_scratch(call: Call, place: Place) -> bool:
    """Its database is named for tests, or is in memory or in a disposable file."""
    operands = call.operands(_VALUED)
    name = next(iter([*call.values("-d|-D|--dbname|--database"), *operands]), "")
    if any_like(map(str.lower, [*call.args, *call.stdin]), "*database *|*attach *|*.open *"):
        return False  # It reaches another one.
    if like(call.name, "sqlite*|duckdb"):
        return name in ("", ":memory:") or _is_for_tests(name) or Path(joined(call.folder, name), place).is_disposable
    is_live = any_like(words_of(" ".join(call.args)), "prod|production")
    return " " not in name and not is_live and _is_for_tests(name.rpartition("/")[2])


def _is_for_tests(name: str) -> bool:
    return any_like(words_of(name), "test|testdb|tmp|scratch")


def _without_option(arg: str) -> str:
    """A statement may be stuck to its option: `--command=...` or `-e...`."""
    if not arg.startswith("-") or arg.startswith("-- "):
        return arg
    return arg.partition("=")[2] if arg.startswith("--") else arg[2:]


def _code_risks(code: str) -> Iterator[str]:
    dense = "".join(code.lower().split())
    if any(method in dense for method in _DESTROYING_METHODS.split("|")):
        yield _ERASES


def _sql_risks(text: str) -> Iterator[str]:
    if len(text.split()) < 2 and "/*" not in text:
        return
    text = re.sub(r"\bexecute\s+(?:immediate\s+)?'([^']*)'", r";\1;", text.lower())
    for statement in re.sub(_NOT_SQL, " ", text).split(";"):
        lines = [line for line in statement.splitlines() if not line.lstrip().startswith(("\\", "."))]
        if words := " ".join(lines).replace("(", " ").replace(")", " ").split():
            yield _statement_risk(words)


def _statement_risk(words: list[str]) -> str:
    verb, rest = words[0], words[1:]
    if verb == "drop" and len(rest) <= 4 and rest[:1] == ["database"] and _is_for_tests(rest[-1]):
        return ""
    if verb == "drop" and rest and not like(rest[0], "index|view|trigger|function|temporary|temp"):
        return "drops a table or a database"
    if verb == "delete" and re.fullmatch(r"from \S+ where id ?= ?\d+", " ".join(rest)):
        return ""
    if like(" ".join(words), _ERASING_STATEMENTS):
        return _ERASES
    if verb in ("truncate", "delete") or (verb in ("with", "match", "do", "begin", "use") and "delete" in rest):
        return _ERASES
    is_for_all_rows = "where" not in rest or "".join(rest).endswith(("where1=1", "wheretrue"))
    if verb == "update" and "set" in rest and is_for_all_rows:
        return "overwrites every row of a table"
    pairs = set(zip(rest, rest[1:]))
    if verb == "alter" and any(one == "drop" and not like(two, "not|default|index|constraint") for one, two in pairs):
        return "drops part of a table"
    return "changes who may use a database" if _changes_access(verb, rest) else ""


def _changes_access(verb: str, rest: list[str]) -> bool:
    pairs = set(zip(rest, rest[1:]))
    grants = verb == "grant" and (any_like(rest[:1], "all|super") or ("to", "public") in pairs)
    opens = verb in ("alter", "create") and (any_like(rest, "superuser") or ("disable", "row") in pairs)
    resets = verb == "alter" and like(rest[0] if rest else "", "user|role") and any_like(rest, "password|identified")
    return grants or opens or resets or verb == "revoke"
