"""What a path's name says of it: where it lies, and whether it is build output, data, a secret or the guard's own."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence

from twinrail.protocol.guard.call import any_like, like, words_of
from twinrail.protocol.record import Record

_ROOT_OF_VARIABLE = {
    **dict.fromkeys(("$home", "$userprofile", "%userprofile%", "%homepath%"), "~"),
    **dict.fromkeys(("$tmpdir", "$tmp", "$temp", "%temp%", "%tmp%", "$runner_temp"), "/tmp/variable"),
    **dict.fromkeys(("$pwd", "%cd%", "$claude_project_dir", "$github_workspace"), "."),
    "$xdg_cache_home": "~/.cache",
    "$xdg_state_home": "~/.local/state",
    "$twinrail_state_dir": "~/.local/state/twinrail",
    "$machine_bus_dir": "~/machine-bus",
}
_TEMPORARY = "/tmp/*|/var/tmp/*|/private/tmp/*|/var/folders/*|/private/var/folders/*|/dev/shm/*|*/appdata/local/temp/*"
_CACHES = (
    "node_modules|*__pycache__|*.egg-info|.*cache|.tox|.nox|.venv*|.next|.nuxt|.turbo|.svelte-kit|deriveddata|.ds_store"
    "|*.pyc|*.pyo|*.py[*|.ipynb_checkpoints|thumbs.db|_cacache|_npx|caches|.pnpm-store|.zcompdump*"
)
"""Can be made again, wherever they are."""
_CACHE_PATHS = (
    "/var/lib/apt/lists/*|/var/cache/*|~/.npm|~/.m2/repository/*|~/.cargo/registry*|~/go/pkg/*|*cypress/videos"
    "|~/.gradle/daemon*|~/.nuget/packages*|~/.ivy2/cache*|$(*cache)|$(*cache dir)|$(*cache-dir)"
)
_BUILD_FOLDERS = (
    "build|_build|builddir|dist|out|output|outputs|target|bin|obj|debug|release|tmp|temp|scratch|cache|coverage|cov"
    "|htmlcov|venv|env|virtualenv|vendor|deps|pods|bower_components|site|_site|generated|gen|__generated__|artifacts"
    "|logs|log|reports|wandb|_autosummary|screenshots|__snapshots__|cmakefiles|storybook-static|testresults|wheelhouse|elm-stuff"
    "|cdk.out|criterion|mlruns|*.dsym|venv*|tmpdir|tempdir|web_modules|jspm_packages|dbt_packages|__pypackages__|staticfiles"
    "|_book|_freeze|_opam|_esy|blib|intermediate|binaries|result|result-*|pip-wheel-metadata|*cache|typechain*|extracted"
)
_KEPT_DOT_FOLDERS = (
    ".git*|.hg|.svn|.jj|.dvc|.env*|.config|.local|.ssh|.aws|.gnupg|.kube|.docker|.data|.db|.secret*|.backup*|.circleci"
    "|.vscode|.devcontainer|.storybook|.changeset|.claude|.codex|.gemini|.cursor|.vitepress|.vuepress|.terraform.d"
)
"""Any other folder in a project whose name starts with a dot is taken for a tool's cache."""
_SURE_BUILD_FOLDERS = "build|_build|dist|target|coverage|obj|bin|generated|__generated__|gen|__snapshots__|tmp"
"""These count among source folders too, where `cache` or `reports` is more likely code."""
_SOURCE_FOLDERS = "src|lib|internal|pkg|cmd"
_SOURCE_FILES = "*.py|*.js|*.jsx|*.ts|*.tsx|*.go|*.rs|*.rb|*.java|*.c|*.h|*.cpp|*.cs|*.php|*.sh|*.md|*.html|*.css"
_TEST_WORDS = "test|tests|testing|dev|development|fixtures|sample|demo"
_BUILD_WORDS = (
    "build|dist|tmp|temp|tmpdir|tempdir|cache|venv|out|output|coverage|scratch|report|results|bazel|generated|cov|logs"
)
_BUILD_FILES = (
    "*.o|*.a|*.so|*.d|*.obj|*.class|*.jar|*.dll|*.dylib|*.exe|*.pdb|*.wasm|*.beam|*.hi|*.gcda|*.gcno|*.gcov"
    "|*.log|*.log.*|*.tmp|*.temp|*.bak|*.orig|*.rej|*.swp|*.swo|*~|*.pid|*.sock|*.out|*.map|*.tsbuildinfo|*.whl|*.tgz|*.snap"
    "|*.aux|*.toc|*.bbl|*.blg|*.prof|*.profraw|*.lcov|*.test|*.lock|*.snap.new|*.min.js|*.pb.go|*_pb2*|*.d.ts|*.retry"
    "|.coverage*|test_*.png|out*.json|out*.txt|tmp.*|tmp_*|temp.*|temp_*|*_tmp*|debug_*|scratch*|core.*|._*"
    "|*.patch|*.diff|*.zip|*.tar.gz|*.deb|*.rpm|*.gem|*.nupkg|*.vsix|*.apk|*.war|*.egg|*.ko|*.elf|*.hex|*.rlib|*.lo|*.la"
    "|*.cmi|*.cmo|*.cmx|*.elc|*.pch|*.gch|*.fls|*.fdb_latexmk|*.synctex*|*.nav|*.snm|*.dvi|*.pprof|*.cpuprofile"
    "|*.heapsnapshot|*.profdata|*.trace"
)
_BUILD_PATHS = "public/packs*|public/hot|storage/framework/*|renv/library|docs/html|docs/latex"
_SERIES = "*.png|*.log*|*.xml|*.txt|*.tmp*"
_OTHER_BUILDS = "*/build|*/dist|*/target|*/coverage|*/build/*|*/dist/*"
"""What counts in another project than this one."""
_LEFTOVERS = "*.lock|*.pid|*.sock|*.tmp|rebase-*"
_DATA = (
    "*.db|*.sqlite|*.sqlite3|*.duckdb|*.mdb|*.rdb|*.aof|*.ibd|*.mdf|*.dump|*.tfstate|*.tfstate.*|*.kdbx|*.vmdk|*.qcow2"
    "|wallet.dat|backup*.*|*backup.*|prod*.sql*|dump*.sql*"
)
_DOTTED_FOLDERS = "*.git|*.d|*.com|*.org|*.net|*.io|*.app|*.old"
_DATA_FOLDERS = ".git|.hg|.svn|backup|backups|pgdata|uploads"
_SECRETS = (
    ".env|.env.*|*.env|id_rsa*|id_ed25519*|id_ecdsa*|id_dsa*|*.pem|*.key|*.p12|*.pfx|*.jks|*.keystore|*.kdbx|*.ppk"
    "|.netrc|.npmrc|.pypirc|.pgpass|.my.cnf|.git-credentials|.vault-token|*credentials|*credentials*.json|secrets"
    "|secret*.y*ml|secret*.json|secret*.txt|service*account*.json|kubeconfig|*.tfstate|*.tfvars|wallet.dat|.*_history"
    "|*.keychain*|cookies|cookies.sqlite|login data|logins.json|token.txt|.token|passwords*|deploy_key|*-key.json"
)
_SECRET_FOLDERS = ".ssh|.aws|.gnupg|.kube|.azure|.docker|gcloud|.password-store|keychains|secrets|.secrets"
_SECRET_PATHS = "/etc/shadow|/etc/passwd|/etc/ssl/private*|/proc/*/environ|*/gh/hosts.yml|*/.codex/auth.json"
_NOT_SECRET = "*.pub|*.example|*.sample|*.template|*.dist|known_hosts|*cert*.pem|*chain.pem|ca.pem|public*"
_SYSTEM = "/etc/*|/boot/*|/bin/*|/sbin/*|/lib/*|/lib64/*|/usr/bin/*|/usr/sbin/*|/usr/lib/*|/sys/*|/proc/sys*|/var/lib/*"
_OTHER_SYSTEMS = "/var/spool/cron*|/system/*|/private/etc/*|*:/windows/*"
_DISKS = "/dev/sd*|/dev/hd*|/dev/vd*|/dev/xvd*|/dev/nvme*|/dev/mmcblk*|/dev/*disk*|/dev/mapper/*|/dev/md*"
_SWITCH_FOLDERS = "*/.claude|*/.codex|*/.gemini|*/.cursor|*/.copilot|*/.github/hooks"
_SWITCHES = (
    "*/.claude/settings*|*/.claude.json|*/managed-settings*|*/.codex/hooks.json|*/.codex/config.toml|/etc/codex/*"
    "|*/.gemini/settings.json|*/.gemini/trusted*|/etc/gemini-cli/*|*/.cursor/hooks.json|*/.github/hooks/*"
    "|*/.copilot/*.json|*/.copilot/hooks*|*/.github/copilot/settings*|*/.twinrail.json|*/tier_tripwire*"
    "|*/_decisions/*|*/site-packages/twinrail*|*/bin/twinrail"
)
_OWN_FOLDERS = ("~/.local/state/twinrail", "~/library/application support/twinrail", "~/appdata/local/twinrail")


class Place(Record):
    """Where a command would run. Paths are absolute, and whatever is not known is left empty."""

    folder: str = ""
    project: str = ""
    """The top of the work tree."""
    home: str = ""
    temporary: Sequence[str] = ()
    state: str = ""
    """twinrail's local state."""
    shared: str = ""
    """The bus folder."""
    terms: Sequence[str] = ()
    exempt: Sequence[str] = ()
    """The fleet's terms and exemptions, as `parse_terms` gives them."""
    lacks_terms: bool = False
    """The fleet has terms that cannot be read, so any word may be one."""


ANYWHERE = Place()


def joined(folder: str, path: str) -> str:
    """With `/` between its parts, `~` for the home folder, and no `.` or `..` that can be left out."""
    first, slash, rest = path.replace("\\", "/").partition("/")
    path = _ROOT_OF_VARIABLE.get(first.lower(), first) + slash + rest
    if not _is_rooted(path):
        path = f"{folder or '.'}/{path}"
    first, slash, rest = path.partition("/")
    if first[:1] in ("~", "$", "%") or first[1:] == ":":
        # A `..` must not cancel the root, or `~/..` would be the working folder.
        return f"{first}/{posixpath.normpath(rest.lstrip('/'))}".removesuffix("/.")
    return posixpath.normpath(path).replace("//", "/")


def absolute(path: str, place: Place) -> str:
    """As far as the place is known."""
    if place.home and path.partition("/")[0] == "~":
        return joined(joined("", place.home), f".{path[1:]}")
    return joined(joined("", place.folder), path)


class Path:
    """A path as a command names it. It may be a pattern, and hold variables."""

    def __init__(self, path: str, place: Place) -> None:
        self._place = place
        self._given = _folded(path)
        self._full = absolute(joined("", path), place).lower()
        self.name = self._given.rpartition("/")[2]
        self._top = _folded(place.project or place.folder)
        self._is_loose = self._top in ("/", "/tmp", _folded(place.home or "~"))
        """These folders are no project, but a relative name in them is judged as if they were."""
        self._inside = _within(self._given, ".") if self._is_loose else _within(self._full, self._top)

    @property
    def is_outside(self) -> bool:
        return self._inside is None and not self.is_unknown

    @property
    def is_unknown(self) -> bool:
        return self._given[:1] in "$`%("

    @property
    def is_pattern(self) -> bool:
        return "*" in self._given or "?" in self._given

    @property
    def is_file(self) -> bool:
        """By its ending."""
        is_computed = "(" in self._given or "`" in self._given
        is_folder = like(self.name, _DOTTED_FOLDERS)
        return "." in self.name.strip(".") and not (is_folder or self.is_pattern or is_computed)

    @property
    def is_series(self) -> bool:
        """Such as `page-*.png` in one folder of the project: files that a program has numbered."""
        folder, _, name = (self._inside or "").rpartition("/")
        is_kept = "*" in folder or self.is_data or self.is_secret
        return name.find("*") > 2 and like(name, _SERIES) and not is_kept

    @property
    def is_disposable(self) -> bool:
        """Build output or a cache, or in a temporary folder."""
        parts = (self._given if self._inside is None else self._inside).split("/")
        if ".." in parts and not self.is_outside:
            return False
        if self._is_temporary or any_like(parts, _CACHES) or like(self._given, _CACHE_PATHS):
            return True
        if self.is_unknown:
            return self._is_disposable_variable(parts)
        if self.is_outside:
            is_served = self.is_system or like(self._given, "/var/*|/srv/*|/opt/*|/usr/*|/mnt/*")
            is_built = len(self._given.strip("/~").split("/")) > 1 and like(self._given, _OTHER_BUILDS)
            return like(self.name, _LEFTOVERS) or (is_built and not is_served)
        if any_like(parts, f"{_DATA_FOLDERS}|*backup*"):
            return like(self.name, _LEFTOVERS)
        if like(self._inside or "", _BUILD_PATHS):
            return True
        if any_like(parts[:1], _SOURCE_FOLDERS):
            return like(self.name, _BUILD_FILES) or any_like(parts, _SURE_BUILD_FOLDERS)
        if like(self.name, _BUILD_FILES) or any(map(_is_build_folder, parts)):
            return True
        return not self._is_loose and any(map(_is_tool_folder, parts)) and not (self.is_secret or self.is_data)

    def _is_disposable_variable(self, parts: Sequence[str]) -> bool:
        if like(self.name, _BUILD_FILES) or any(map(_is_build_folder, parts[1:])):
            return True
        if parts[1:] == ["*"] and not like(parts[0], "$tmp*|$temp*|*:?*"):
            return False  # If the variable is empty, this is `/*`.
        return "(" not in parts[0] and any_like(words_of(parts[0]), f"{_BUILD_WORDS}|tmp*|temp*|workdir|work")

    @property
    def _is_temporary(self) -> bool:
        """Only if it is named so. A project or a home folder may itself lie in a temporary folder."""
        place = self._place
        if self._inside is not None or self._given[:1] == "~" or not _is_rooted(self._given):
            return False
        kept = [_folded(folder) for folder in (place.project, place.folder, place.home) if folder]
        if any(_within(folder, self._full) is not None for folder in kept):
            return False
        home = _folded(place.home)
        if place.home and home != "/tmp" and _within(self._full, home) and "/appdata/local/temp/" not in self._full:
            return False
        known = (_within(self._full, _folded(folder)) for folder in place.temporary)
        return like(self._full, _TEMPORARY) or any(rest not in (None, ".") for rest in known)

    @property
    def is_data(self) -> bool:
        """A database, a backup or a repository's history. One that is named for tests or development is not."""
        if like(self.name, _SOURCE_FILES) or self._is_for_tests:
            return False
        parts = self._given.split("/")
        return like(self.name, _DATA) or (any_like(parts, _DATA_FOLDERS) and not any_like(parts, "hooks|info|*msg"))

    @property
    def _is_for_tests(self) -> bool:
        return not self.is_outside and any_like(words_of(self._inside or ""), _TEST_WORDS)

    @property
    def is_secret(self) -> bool:
        if like(self.name, f"{_NOT_SECRET}|{_SOURCE_FILES}") or like(self._inside or "", "*test*/*"):
            return False
        in_folder = any_like(self._given.split("/"), _SECRET_FOLDERS) or self._is_in(self._place.state, *_OWN_FOLDERS)
        return in_folder or like(self.name, _SECRETS) or like(self._given, _SECRET_PATHS) or self._given == "~"

    @property
    def is_system(self) -> bool:
        return self._inside is None and like(f"{self._given}/", f"{_SYSTEM}|{_OTHER_SYSTEMS}")

    @property
    def is_disk(self) -> bool:
        return like(self._given, f"{_DISKS}|/dev/dm-*|/dev/*mem|*/physicaldrive*")

    @property
    def is_switch(self) -> bool:
        """A host's hook settings, or twinrail's state, keys or terms."""
        ours = self._is_in(self._place.state, self._place.shared, "~/machine-bus", *_OWN_FOLDERS)
        return ours or (like(f"/{self._full}".replace("//", "/"), _SWITCHES) and not self._is_temporary)

    @property
    def holds_switch(self) -> bool:
        return like(f"/{self._full}".removesuffix("/*").removesuffix("/*.json"), _SWITCH_FOLDERS)

    def _is_in(self, *folders: str) -> bool:
        tops = [_folded(folder) for folder in folders if folder]
        if self._inside is not None:  # A project may be kept in the bus folder.
            tops = [each for each in tops if not self._place.project or _within(self._top, each) in (None, ".")]
        return any(_within(path, top) is not None for top in tops for path in (self._given, self._full))


def _folded(path: str) -> str:
    """Case is ignored, as macOS and Windows do."""
    return joined("", path).lower()


def _is_build_folder(name: str) -> bool:
    words = words_of(name)
    is_compound = len(words) > 1 and "." not in name and any_like(words, _BUILD_WORDS)
    return is_compound or like(name.strip("*-_") or name, _BUILD_FOLDERS) or like(name, _BUILD_FOLDERS)


def _is_tool_folder(name: str) -> bool:
    return name[:1] == "." and name[1:2].isalpha() and "*" not in name and not like(name, _KEPT_DOT_FOLDERS)


def _is_rooted(path: str) -> bool:
    return path.startswith(("/", "~", "$", "`", "%")) or path[1:2] == ":"


def _within(path: str, top: str) -> str | None:
    """The rest of `path` below `top`."""
    if top == ".":
        return None if _is_rooted(path) or path.partition("/")[0] == ".." else path
    if path == top:
        return "."
    prefix = top.rstrip("/") + "/"
    return path[len(prefix) :] if path.startswith(prefix) else None
