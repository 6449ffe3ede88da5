"""Finds dangerous command lines. They count wherever they stand, even in a sentence that only talks about them."""

from __future__ import annotations

from twinrail.protocol.tripwire.hit import Hit
from twinrail.protocol.tripwire.spelling import as_latin

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

# A form is a program, then arguments that must all follow it in any order. `|` gives alternatives, a trailing `*`
# matches any ending, and `-f` also matches inside `-rf`.
_FORMS = {
    "destructive": """
        rm -*|/*|~*|.*|$*
        rmdir|rd|del|erase /s|/q|/f
        remove-item|clear-disk|format-volume|remove-aduser|remove-azresourcegroup|stop-computer|diskpart
        mkfs|mke2fs|mkswap|wipefs|blkdiscard|fdisk|sgdisk|lvremove|vgremove|pvremove|dropdb|dropuser|userdel|deluser
        parted mklabel|rm
        format c:|d:|e:|f:
        diskutil erase*|zerodisk|secureerase
        cryptsetup luksformat|erase|lukserase
        mdadm --zero-superblock|--create
        dd of=*
        shred|truncate -*|/*
        find -delete
        xargs|-exec|sudo rm
        mv /dev/null
        cp /dev/null
        > /dev/sd*|/dev/nvme*|/dev/disk*|/var/lib/*
        rsync --delete*|--remove-source-files
        robocopy /mir|/purge
        rclone purge|delete|sync
        zfs|zpool destroy|rollback
        restic|borg forget|prune|delete
        crontab -r
        shutdown -h|-r|/s|/r|now
        poweroff|killall|pkill
        kill -9
        git push -f|--force*|--mirror|--delete|-d|--prune|+*|:*
        git reset --hard
        git clean -f|--force
        git branch|tag -d|--delete
        git stash drop|clear
        git checkout|restore .
        git reflog expire
        git filter-branch|filter-repo|--prune=*
        gh|glab delete|archive
        docker|podman|docker-compose prune|rm|rmi
        docker|podman|docker-compose down -v|--volumes
        kubectl|oc delete|drain|--replicas=0
        helm uninstall|delete
        terraform|tofu|terragrunt|pulumi|cdk destroy|-destroy|rm|taint
        aws rm|rb|delete-*|terminate-*|purge-*|deregister-*|schedule-key-deletion|--delete
        gcloud|gsutil|az|doctl|bq|heroku|fly|flyctl|vagrant|virsh|eksctl|etcdctl delete|rm|rb|destroy|undefine|del
        heroku pg:reset|apps:destroy
        rails|rake db:drop|db:reset|db:schema:load
        prisma migrate reset
        artisan migrate:fresh|db:wipe
        manage.py flush
        alembic downgrade
        flyway clean
        pg_restore|mongorestore --clean|--drop
        redis-cli del
        curl -x|--request|-xdelete delete|-xdelete
    """,
    "secrets": """
        cat|less|type|cp|scp|base64|curl .env*|id_rsa|id_ed25519|shadow|credentials|.netrc|.pgpass
        gpg --export-secret*
        kubectl|oc secret|secrets
        aws get-secret-value|create-access-key|update-access-key|--with-decryption
        vault kv|revoke|unseal|rekey
        gh secret
        gh auth token
        chpasswd|passwd|authorized_keys|printenv
    """,
    "outbound": """
        npm|yarn|pnpm|cargo|poetry|uv|flit|hatch|gradle|gradlew publish|unpublish|yank|deprecate
        twine upload
        gem|docker|podman|nuget|helm push|yank
        mvn|firebase|fly|flyctl|serverless|wrangler|cdk|gcloud|cap deploy
        vercel|netlify --prod
        gh release create
        gh --visibility*|--public
        git push --tags|production|prod|heroku
        aws public-read*
        gsutil|gcloud allusers*
        curl -t|--upload-file|@*
        ngrok http|tcp
        scp|sftp|rsync remote
    """,
    "configuration": """
        chmod 777|0777|666|000|-r|a+w|o+w|a+rwx|u+s|+s
        chown -r
        iptables|ip6tables|nft -f|--flush|flush|-p|-a|-i|-d
        ufw disable|allow|reset|delete
        netsh advfirewall
        curl|wget --insecure|--no-check-certificate
        setenforce 0|permissive
        set-executionpolicy|set-mppreference|visudo|usermod
        reg delete|add hklm*|hkcu*|hkey*
        systemctl stop|disable|mask|poweroff
        terraform|tofu|terragrunt apply
        pulumi up
        kubectl|oc|helm|ansible-playbook apply|upgrade|install|scale|patch|rollout|-i prod*
        kubectl|oc clusterrolebinding
        aws attach-*|put-bucket-policy|authorize-security-*|change-resource-record-sets|stop-logging|stop-instances
        gcloud add-iam-policy-binding
        curl|wget|iwr|irm piped sh|bash|zsh|iex
    """,
    "financial": """
        stripe refunds|payouts|transfers|charges create
        bitcoin-cli send*
        aws purchase-*
    """,
}
_UNSAFE_SETTINGS = (
    "verify=false", "0.0.0.0/0", "--privileged", "nopasswd", "permitrootlogin yes", "stricthostkeychecking=no",
    "--no-preserve-root", "insecureskipverify",
)  # fmt: skip
_MAX_ARGUMENTS = 24
_SEPARATORS = str.maketrans({**dict.fromkeys("\"'`(),[]", " "), ";": "\n", "|": " piped ", ">": " > ", "\\": "/"})


def _by_program() -> dict[str, list[tuple[str, list[str]]]]:
    forms: dict[str, list[tuple[str, list[str]]]] = {}
    for track, lines in _FORMS.items():
        for line in lines.strip().splitlines():
            programs, *needed = line.split()
            for program in programs.split("|"):
                forms.setdefault(program, []).append((track, needed))
    return forms


_PROGRAMS = _by_program()


def shell_hits(text: str) -> Iterator[Hit]:
    text = as_latin(text).lower().replace("\\\r\n", " ").replace("\\\n", " ").replace("&&", ";")
    yield from (Hit("configuration", setting) for setting in _UNSAFE_SETTINGS if setting in text)
    for line in text.translate(_SEPARATORS).splitlines():
        tokens = line.split()
        for at, token in enumerate(tokens):
            name = token.rpartition("/")[2].rpartition("=")[2]
            program = name if name in _PROGRAMS else name.partition(".")[0]
            if program in _PROGRAMS:
                yield from _command_hits(program, tokens[at + 1 : at + 1 + _MAX_ARGUMENTS])


def _command_hits(program: str, arguments: list[str]) -> Iterator[Hit]:
    spellings = {spelling for argument in set(arguments) for spelling in _spellings(argument)}
    if "--dry-run" in spellings:
        return
    # With a space around each argument, a whole match and a match of the start are both substring searches.
    line = f" {' '.join(spellings)} "
    for track, needed in _PROGRAMS[program]:
        found = [program]
        for choices in needed:
            choice = _first_present(choices, line)
            if not choice:
                break
            found.append(choice.rstrip("*"))
        else:
            yield Hit(track, " ".join(found))


def _spellings(argument: str) -> list[str]:
    """An argument as written, without the sentence's full stop, as a file name, and as separate one-letter flags."""
    found = [argument, argument.rstrip(".") or argument, argument.rpartition("/")[2]]
    if argument[0] == "-" and len(argument) <= 5 and argument[1:].isalpha():
        found += ["-" + letter for letter in argument[1:]]
    if "@" in argument and ":" in argument:
        found.append("remote")
    return found


def _first_present(choices: str, line: str) -> str:
    for choice in choices.split("|"):
        if (f" {choice[:-1]}" if choice[-1] == "*" else f" {choice} ") in line:
            return choice
    return ""
