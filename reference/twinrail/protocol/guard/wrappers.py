"""Programs that run another command, and how to find that command in their arguments."""

from __future__ import annotations

import binascii
import re
from collections.abc import Iterator, Sequence

from twinrail.protocol.guard.call import TWINRAIL, Call, like, takes_value
from twinrail.protocol.guard.outputs import UNKNOWN_FILES, found_by, printed_by
from twinrail.protocol.record import Record

SHELLS = "sh|bash|zsh|dash|ksh|ash|fish|csh|tcsh|mksh|$shell|$bash|$0"
INTERPRETERS = "python|pypy|py|node|nodejs|ruby|perl|php|lua|tsx|ts-node|osascript|rscript"
_POWERSHELLS = "powershell|pwsh"


class Inner(Record):
    """What a wrapper runs: a program with its arguments, or else a script."""

    words: Sequence[str] = ()
    script: str = ""
    parameters: Sequence[str] = ()
    """The script's `$0`, `$1` and so on."""
    remote: bool = False
    folder: str = "."


class Wrapper(Record):
    valued: str = ""
    """Its options that take a value."""
    skips: int = 0
    """How many operands, such as a host, come before the command."""
    joins: bool = False
    """It hands the words to a shell as one text."""
    remote: bool = False
    script_in: str = ""
    """Its options whose value is a script."""
    folder_in: str = ""
    follows: str = ""
    """The option after which the command stands, however many come before it."""
    only: str = "*"
    """The programs that it may run, if its first word can also be a subcommand of its own."""


_DOCKER = Wrapper(
    "-e|--env|--env-file|-u|--user|-w|--workdir|-v|--volume|--mount|-p|--publish|--name|--network|--net|--platform|-l"
    "|--label|-m|--memory|--cpus|--gpus|--link|--add-host|--index|--volumes-from|--restart|--cap-add|--entrypoint",
    skips=1,
    remote=True,
)
_WITH_PACKAGES = (
    "-p|--package|--python|--with|--from|--spec|--extra|--group|--project|--directory|--env-file|-e|-n|--name"
)
WRAPPERS = {
    "sudo|doas|pkexec|run0|gsudo": Wrapper("-u|-g|-h|-p|-C|-D|-R|-T|-U|--user|--group|--chdir", folder_in="-D|--chdir"),
    "su|sg": Wrapper("-s|-c", skips=9, script_in="-c|--command"),
    "runuser": Wrapper("-u|-g|-l|-c", script_in="-c|--command"),
    "env|cross-env": Wrapper("-u|--unset|-C|--chdir|-S", script_in="-S|--split-string", folder_in="-C|--chdir"),
    "command|builtin|exec|nohup|setsid|busybox|toybox|unbuffer|chronic|noglob|call|xcrun|corepack|fakeroot": Wrapper(
        "-a"
    ),
    "time|nice|ionice|stdbuf|caffeinate|strace|ltrace|xvfb-run|unshare": Wrapper("-f|-o|-n|-c|-e|-i|-t|--adjustment"),
    "torsocks|proxychains|proxychains4|firejail|systemd-run|sshpass|dotenv": Wrapper("-f|-p|-e|-u|--unit"),
    "timeout|gtimeout|taskset|chrt|chroot|gosu|su-exec": Wrapper("-s|-k|--signal|--kill-after", skips=1),
    "flock|script": Wrapper("-w|-E|--timeout|-c", skips=1, script_in="-c|--command"),
    "watch|eval|iex|invoke-expression": Wrapper("-n|--interval", joins=True),
    "nix-shell|hyperfine": Wrapper(skips=9, script_in="--run|--command|--prepare"),
    "tmux new|new-session|new-window|split-window|send-keys": Wrapper("-s|-t|-n|-c", joins=True),
    "screen": Wrapper("-S|-c"),
    "wsl": Wrapper("-d|--distribution|-u|--user|--cd", joins=True),
    "npx|pnpx|bunx|uvx": Wrapper(_WITH_PACKAGES, script_in="-c|--call"),
    "npm|pnpm|yarn|bun|bundle|composer|rbenv|pyenv|asdf|mise exec|dlx|x": Wrapper(_WITH_PACKAGES),
    "uv|poetry|pipenv|pdm|hatch|pipx|rye|pixi|conda|mamba|micromamba|doppler|op|infisical|dotenvx run": Wrapper(
        _WITH_PACKAGES
    ),
    "yarn|pnpm|bun": Wrapper("--filter|-F|--cwd|-C|--dir", only="rimraf|prisma|wrangler|vercel|cdk|knex|typeorm|sls"),
    "nix develop|shell": Wrapper(),
    "exist": Wrapper(skips=1),
    "aws-vault|direnv exec": Wrapper(skips=1),
    "git submodule foreach": Wrapper(joins=True),
    "git bisect run": Wrapper(),
    f"{TWINRAIL} verify": Wrapper("--timeout", follows="--run"),
    f"{TWINRAIL} work": Wrapper(skips=9, script_in="--exec"),
    "git rebase": Wrapper(skips=9, script_in="-x|--exec"),
    "ssh|mosh|autossh|plink": Wrapper("-i|-p|-l|-o|-F|-J|-L|-R|-D|-b|-c|-E|-S|-W", skips=1, joins=True, remote=True),
    "docker|podman|nerdctl|docker-compose|podman-compose|lxc|incus|multipass exec|run": _DOCKER,
    "docker|podman compose|container exec|run": _DOCKER,
    "kubectl|oc|k exec|rsh|run|debug": Wrapper("-n|--namespace|-c|--container|--context|--image", skips=1, remote=True),
    "heroku|railway run": Wrapper("-a|--app|-r|--remote|-s|--service", joins=True, remote=True),
    "vagrant|fly|flyctl|gcloud ... ssh": Wrapper(skips=9, remote=True, script_in="-c|-C|--command"),
    "pdsh|pssh|parallel-ssh|clush": Wrapper("-w|-h|-H|-l|-g|-p|-t", joins=True, remote=True),
    "salt * cmd.run|cmd.shell": Wrapper(joins=True, remote=True),
    "adb shell": Wrapper(joins=True, remote=True),
    "aws|az ... execute-command|run-command": Wrapper(skips=99, remote=True, script_in="--command|--scripts"),
    "ansible": Wrapper(skips=99, remote=True, script_in="-a|--args"),
}

_XARGS_VALUED = "-I|-n|-P|-L|-d|-a|-E|-s|-J|-j|--max-args|--max-procs|--delimiter|--jobs|--arg-file"
_LITERAL = r"""\"\"\"[\s\S]*?(?:\"\"\"|$)|'''[\s\S]*?(?:'''|$)|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?"""
_HOME_EXPRESSIONS = ("pathlib.Path.home()", "Path.home()", "process.env.HOME", "os.homedir()", "Dir.home")
_SHORT_LITERAL = r"""(?:"[^"\n]{1,200}"|'[^'\n]{1,200}')"""
_RUNNING = (
    "*system|*popen|*Popen|*exec|*execSync|*execFile|*execFileSync|*spawn|*spawnSync|*run|*call|*check_output"
    "|*shell script"
)
_COMMAND_OF_FUNCTION = {
    "*rmtree|*rmSync|*rmdirSync|*rm_rf|*rm_r|*remove_tree|*fs.rm|*promises.rm|*removeSync|*Deno.remove": ("rm", "-r"),
    "*unlink|*unlinkSync|*os.remove|*unlink glob": ("rm", "-f"),
    "*requests.delete|*httpx.delete|*axios.delete": ("curl", "-X", "DELETE"),
}
"""Functions that do to their first argument what a command would."""


def inner_commands(call: Call) -> Iterator[Inner]:
    if call.name == "find":
        yield from _run_by_find(call)
    elif call.name in ("fd", "fdfind"):
        yield from _run_by_fd(call)
    elif call.name == "git" and (aliases := [each for each in call.values("-c") if like(each, "alias.*=*")]):
        bodies = (alias.partition("=")[2] for alias in aliases)
        yield from (Inner(script=body[1:] if body.startswith("!") else f"git {body}") for body in bodies)
    elif call.name in ("start-process", "start"):
        words = call.operands("-verb|-windowstyle|-workingdirectory")
        yield Inner(script=" ".join(word for word in words if not like(word.lower(), "/b|/wait|/min")))
    elif call.name in ("awk", "gawk"):
        yield from _run_by_code(" ".join(call.args))
    elif call.matches("deno eval") or call.matches("bun -e|--eval"):
        yield from _run_by_code(call.args[-1])
    elif call.name == "crontab":
        jobs = (line.split(maxsplit=1 if line[:1] == "@" else 5) for text in call.stdin for line in text.splitlines())
        yield from (Inner(script=job[-1]) for job in jobs if job)
    elif call.name in ("xargs", "parallel"):
        yield from _run_by_xargs(call)
    elif like(call.name, SHELLS) and call.has("-c"):
        script, *parameters = call.operands("-o|-O|--rcfile") or [""]
        yield Inner(script=script, parameters=parameters)
    elif call.name in ("trap", "concurrently"):
        yield from (Inner(script=script) for script in call.operands())
    elif like(call.name, f"{_POWERSHELLS}|cmd"):
        yield Inner(script=_windows_script(call))
    elif like(call.name, INTERPRETERS):
        yield from _run_by_interpreter(call)
    elif like(call.name, f"{SHELLS}|source|.") and script_file(call) and not call.has("-n"):
        yield Inner(_from_first_operand(call.args, "-o|-O"))
    elif not (call.name == "command" and call.args[:1] in (["-v"], ["-V"])):
        yield from _run_by_row(call)
    if takes_shell_input(call):
        yield Inner(script="\n".join(call.stdin))


def is_wrapper(call: Call) -> bool:
    return next(inner_commands(call), None) is not None


def takes_shell_input(call: Call) -> bool:
    if like(call.name, f"{SHELLS}|source|."):
        return not call.has("-c|-n") and not script_file(call)
    if like(call.name, f"{_POWERSHELLS}|cmd|iex|invoke-expression"):
        return not call.operands("-executionpolicy") or "-" in call.args
    return call.name in ("at", "batch") or (call.name == "su" and not call.has("-c"))


def runs_input(call: Call) -> bool:
    """Whether its code comes through a pipe or from a substitution."""
    if call.name in ("iex", "invoke-expression"):
        return True
    if like(call.name, INTERPRETERS):
        code = inline_code(call)
        if code and not call.stdin:
            return code.startswith(("$(", "`")) or ("stdin" in code and code.startswith(("exec(", "eval(")))
        return not call.has("-m*") and not script_file(call) and not code
    if like(call.name, SHELLS) and call.has("-c"):
        return UNKNOWN_FILES in call.operands()[:1]  # As `xargs` gives it.
    return call.matches("crontab|uv|deno|bun ~-") or takes_shell_input(call) or call.program.startswith(("$(", "`"))


def script_file(call: Call) -> str:
    """The file that a shell or an interpreter is told to run."""
    first = "" if call.has("-s") and call.args[0][0:1] == "-" else next(iter(call.operands("-o|-O|-W|-X")), "")
    return "" if first in ("-", "/dev/stdin") or first.startswith("<(") else first


def inline_code(call: Call) -> str:
    given = call.values("-c|-e|-E|--eval|-p" if call.name != "php" else "-r")
    return "\n".join(given or (() if script_file(call) or call.has("-m") else call.stdin))


def calls_in_code(code: str) -> Iterator[tuple[str, list[str]]]:
    """In a program's source, what stands before each run of string literals, and these."""
    before, end = "", 0
    literals: list[str] = []
    for found in re.finditer(_LITERAL, code):
        between = code[end : found.start()].strip(" \n,([")
        if between:
            yield before, literals
            before, literals = between.removesuffix("os.path.expanduser").rstrip("(f"), []
        literals.append(found[0].strip(found[0][0]))
        end = found.end()
    yield before, literals


def without_literals(code: str) -> str:
    """Nor comments."""
    return re.sub(rf"{_LITERAL}|(?:#|//).*", "", code)


def _run_by_row(call: Call) -> Iterator[Inner]:
    for key, wrapper in WRAPPERS.items():
        if call.name not in key:
            continue
        programs, *subcommand = key.split()
        if not like(call.name, programs) or (rest := call.after(subcommand)) is None:
            continue
        if wrapper.follows:
            rest = rest[rest.index(wrapper.follows) + 1 :] if wrapper.follows in rest else ()
        words = _from_first_operand(rest, wrapper.valued)
        for _ in range(wrapper.skips):
            words = _from_first_operand(words[1:], wrapper.valued)
        own = call.replace(args=rest[: len(rest) - len(words)])
        inner = Inner(remote=wrapper.remote, folder=next(iter(own.values(wrapper.folder_in)), "."))
        scripts = own.values(wrapper.script_in) if wrapper.script_in else []
        yield from (inner.replace(script=script) for script in scripts)
        if words and like(words[0], wrapper.only):
            yield inner.replace(script=" ".join(words)) if wrapper.joins else inner.replace(words=words)
        elif not scripts and (call.name == "ssh" or (call.name == "sudo" and call.has("-s|-i"))):
            yield inner.replace(words=["sh"])


def _from_first_operand(args: Sequence[str], valued: str) -> Sequence[str]:
    at, takers = 0, valued.split("|")
    while at < len(args) and args[at].startswith("-"):
        if args[at] == "--":
            return args[at + 1 :]
        at += 2 if takes_value(args[at], takers) else 1
    return args[at:]


def _run_by_find(call: Call) -> Iterator[Inner]:
    words: list[str] | None = None
    for arg in [*call.args, ";"]:
        if words is None:
            words = [] if arg in ("-exec", "-execdir", "-ok", "-okdir") else None
            if arg == "-delete" and "-empty" not in call.args:
                yield Inner(["rm", "--", *found_by(call)])
        elif arg not in (";", "+"):
            words.append(arg)
        else:
            if "-empty" not in call.args or words[:1] != ["rm"]:
                yield from _for_each(words, "{}", found_by(call))
            words = None


def _run_by_fd(call: Call) -> Iterator[Inner]:
    for at, arg in enumerate(call.args):
        if arg in ("-x", "-X", "--exec", "--exec-batch"):
            words = [word for word in call.args[at + 1 :] if word not in ("{}", ";")]
            yield Inner([*words, *printed_by(call.replace(args=call.args[:at]))])
            return


def _run_by_xargs(call: Call) -> Iterator[Inner]:
    words = list(_from_first_operand(call.args, _XARGS_VALUED))
    own = call.replace(args=call.args[: len(call.args) - len(words)])
    items = [item for line in call.stdin for item in line.split()] or [UNKNOWN_FILES]
    if ":::" in words:
        words, items = words[: words.index(":::")], words[words.index(":::") + 1 :]
    if call.name == "parallel":
        words = " ".join(words).split()
    mark = next(iter([*own.values("-I|-J"), *(arg[2:] for arg in own.args if arg[:2] == "-I")]), "") or "{}"
    if any(mark in word for word in words):
        yield from _for_each(words, mark, items)
    elif words:
        yield Inner([*words, *items])


def _for_each(words: Sequence[str], mark: str, items: Sequence[str]) -> Iterator[Inner]:
    return (Inner([word.replace(mark, item[:200]) for word in words]) for item in items)


def _windows_script(call: Call) -> str:
    for at, arg in enumerate(map(str.lower, call.args)):
        rest = call.args[at + 1 :]
        if arg in ("/c", "/k", "//c") or (len(arg) > 1 and "-command".startswith(arg)):
            return " ".join(rest)
        if rest and (arg == "-ec" or (len(arg) > 1 and "-encodedcommand".startswith(arg))):
            try:
                return binascii.a2b_base64(rest[0]).decode("utf-16-le", "replace")
            except ValueError:
                return ""  # PowerShell refuses it too.
    return " ".join(_from_first_operand(call.args, "-executionpolicy|-ep|-windowstyle"))


def _run_by_interpreter(call: Call) -> Iterator[Inner]:
    words = _from_first_operand(call.args, "-W|-X|-c|-e|-E|-r|--eval")
    if words and words[0] != "-" and not call.replace(args=call.args[: len(call.args) - len(words)]).has("-c|-e"):
        yield Inner(words)  # A module after `-m`, or a script such as `manage.py`.
    elif code := inline_code(call):
        yield from _run_by_code(code)


def _run_by_code(code: str) -> Iterator[Inner]:
    for expression in _HOME_EXPRESSIONS:
        code = code.replace(expression, "'~'")
    # `Path("a")` becomes `"a"`, and `"a".unlink()` becomes `unlink("a")`.
    code = re.sub(rf"(?:pathlib\.)?\bPath\(({_SHORT_LITERAL})\)", r"\1", code)
    code = re.sub(rf"({_SHORT_LITERAL})\.unlink\(", r"unlink(\1", code)
    named = dict(re.findall(rf"\b(\w+) ?= ?({_SHORT_LITERAL}) *(?:[;\n]|$)", code))
    code = re.sub(r"(?<=\()\w+(?=[,)])", lambda name: named.get(name[0], name[0]), code)
    for before, literals in calls_in_code(code):
        function = before[-20:]
        if like(function, _RUNNING):
            yield Inner(literals) if len(literals) > 1 else Inner(script=literals[0])
        elif function.endswith("open") and literals[1:2] in (["w"], ["wb"]):
            yield Inner(["tee", literals[0]])
        for functions, command in _COMMAND_OF_FUNCTION.items():
            if like(function, functions):
                yield Inner([*command, literals[0]])
