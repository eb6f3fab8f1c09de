"""What a confined command is shown of the user's own interpreters and programs."""

import os
import stat
from collections.abc import Iterator, Mapping

from cowfs.sandbox import locations, secrets
from cowfs.sandbox.environment import CERTIFICATES
from cowfs.sandbox.gitconfig import home_files

__all__ = ["home_files", "readable"]

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/nix", "/proc", "/sys", "/dev")
_SHARED = ("/home", "/root", "/tmp", "/var/tmp", "/run", "/run/user", "/opt", "/mnt", "/media")
_SHARED_ON_MACOS = ("/Users", "/Volumes", "/var/folders")
_PERSONAL = (".local", ".local/lib", "Library", "Desktop", "Documents", "Downloads")
_MAX_LINKS = 40

# By the variable that moves it: a manager's default place, and the parts of it that run programs.
# Its caches are left out, so that it can make new ones in the private home.
_MANAGERS = {
    "PYENV_ROOT": ("~/.pyenv", "bin libexec plugins pyenv.d shims versions version"),
    "RBENV_ROOT": ("~/.rbenv", "bin libexec plugins rbenv.d shims versions version"),
    "UV_PYTHON_INSTALL_DIR": ("data/uv/python", "."),
    "NVM_DIR": ("~/.nvm", "versions alias nvm.sh nvm-exec"),
    "VOLTA_HOME": ("~/.volta", "bin tools layout.v3 layout.v4"),
    "FNM_DIR": ("data/fnm", "node-versions aliases"),
    "PNPM_HOME": ("data/pnpm", "global nodejs .tools"),
    "ASDF_DIR": ("~/.asdf", "bin lib asdf.sh version.txt"),
    "ASDF_DATA_DIR": ("~/.asdf", "installs plugins shims"),
    "MISE_DATA_DIR": ("data/mise", "installs plugins shims"),
    "RUSTUP_HOME": ("~/.rustup", "toolchains settings.toml"),
    "SDKMAN_DIR": ("~/.sdkman", "candidates"),
}
_INSTALLATIONS = "VIRTUAL_ENV CONDA_PREFIX GOROOT JAVA_HOME DOTNET_ROOT GEM_HOME"
_PROGRAMS = "CONDA_EXE MAMBA_EXE SHELL"
_DATA = "TERMINFO TERMINFO_DIRS" + CERTIFICATES

_PREFIX_MARKS = ("pyvenv.cfg", "conda-meta", "pkg/tool", "lib/jvm.cfg", "lib/rustlib")
_PREFIX_PARTS = ("bin", "lib", "lib64", "libexec", "include")


def readable(
    home: str, environ: Mapping[str, str], program: str | None, project: str | None = None
) -> tuple[str, ...]:
    """Existing paths to show read-only, none below another. `program` is an absolute path.

    A path may lead through links, and what they lead to is listed as well. Nothing in `project`
    is read or followed, so it cannot ask for more.
    """
    search = _Search(home, environ, project)
    for directory in locations.listed("PATH", home, environ):
        search.programs(directory)
    for variable, (default, parts) in _MANAGERS.items():
        root = locations.named(variable, home, environ) or _default(default, home, environ)
        if os.path.isdir(root):
            for part in parts.split():
                search.show(os.path.normpath(os.path.join(root, part)))
    search.show(os.path.join(home, ".tool-versions"))
    for variable in _INSTALLATIONS.split():
        for path in locations.listed(variable, home, environ):
            search.prefix(path)
    for variable in _PROGRAMS.split():
        for path in locations.listed(variable, home, environ):
            search.program(path)
    for variable in _DATA.split():
        for path in locations.listed(variable, home, environ):
            search.show(path)
    if program and (found := locations.absolute(program, home)):
        search.program(found)
    return search.outermost()


def _default(place: str, home: str, environ: Mapping[str, str]) -> str:
    base, _, rest = place.partition("/")
    parent = home if base == "~" else locations.xdg("XDG_DATA_HOME", home, environ)[0]
    return os.path.join(parent, rest)


class _Search:
    def __init__(self, home: str, environ: Mapping[str, str], project: str | None) -> None:
        self._home = home
        self._project = _spellings([project] if project else [])
        self._secrets = set(secrets.paths(home, environ))
        personal = [os.path.join(home, name) for name in _PERSONAL]
        runtime = locations.listed("XDG_RUNTIME_DIR", home, environ)
        broad = _spellings(
            [*_SHARED, *_SHARED_ON_MACOS, *personal, *runtime, *locations.xdg_all(home, environ)]
        )
        broad |= self._project
        self._broad = broad.union(["/"], *map(_parents, broad))
        self._shown: set[str] = set()
        self._visited: set[str] = set()

    def outermost(self) -> tuple[str, ...]:
        return tuple(sorted(path for path in self._shown if self._shown.isdisjoint(_parents(path))))

    def show(self, path: str) -> bool:
        """Whether it is shown: also each link on the way to it, as a link may be shown as one."""
        steps = self._steps(path)
        if not steps or not all(map(self._fit, steps)):
            return False
        self._shown.update(step for step in steps if not _is_system(step))
        return True

    def programs(self, directory: str) -> None:
        """An entry of PATH."""
        if _is_system(directory) and directory != "/usr/local/bin":
            return
        if not self.show(directory):
            return
        real = os.path.realpath(directory)
        if os.path.basename(real) == "bin":
            self._installation(real)
        try:
            with os.scandir(real) as entries:
                links = [entry.path for entry in entries if entry.is_symlink()]
        except OSError:
            return
        for link in links:
            # Most links stay within their directory or installation, and conda has hundreds.
            target = _target(link)
            if target and self._shown.isdisjoint(_parents(target)):
                self.program(link)

    def program(self, path: str) -> None:
        if path in self._visited or not os.path.isfile(path) or not self.show(path):
            return
        self._visited.add(path)
        real = os.path.realpath(path)
        for step in self._steps(path):
            self._installation(os.path.dirname(step))
        if interpreter := _interpreter(real):
            self.program(interpreter)

    def prefix(self, root: str) -> None:
        """A whole installation. A virtual environment needs the Python that it was made from."""
        if self.show(root):
            self.program(os.path.join(root, "bin", "python"))

    def _installation(self, directory: str) -> None:
        """What the programs in this directory are likely to load."""
        if directory in self._visited or _is_system(directory):
            return
        self._visited.add(directory)
        before, modules, _ = directory.partition("/node_modules/")
        if modules:
            # A package's dependencies may be its siblings.
            self.show(before + "/node_modules")
            return
        root, name = os.path.split(directory)
        if name != "bin":
            return
        if root == os.path.join(self._home, ".local"):
            for version in _names(os.path.join(root, "lib")):
                if version.startswith("python"):
                    self.show(os.path.join(root, "lib", version))
        elif any(os.path.exists(os.path.join(root, mark)) for mark in _PREFIX_MARKS):
            self.prefix(root)
        elif self._fit(root):
            for part in _PREFIX_PARTS:
                self.show(os.path.join(root, part))

    def _steps(self, path: str) -> list[str]:
        """The path, and what it becomes as each link is followed. Empty if it leads nowhere."""
        steps = [path]
        while len(steps) < _MAX_LINKS:
            if any(locations.within(path, root) for root in self._project):
                break
            link = next(filter(os.path.islink, [*_parents(path), path]), None)
            if link is None:
                return steps if os.path.isdir(path) or os.path.isfile(path) else []
            target = _target(link)
            if target is None:
                break
            path = os.path.normpath(target + path[len(link) :])
            steps.append(path)
        return []

    def _fit(self, path: str) -> bool:
        return path not in self._broad and self._secrets.isdisjoint([path, *_parents(path)])


def _is_system(path: str) -> bool:
    return "/" + path.split("/", 2)[1] in _SYSTEM


def _spellings(paths: list[str]) -> set[str]:
    return {*paths, *map(os.path.realpath, paths)}


def _parents(path: str) -> Iterator[str]:
    """From the outermost, without the root."""
    return (path[:end] for end in range(1, len(path)) if path[end] == "/")


def _names(directory: str) -> list[str]:
    try:
        return os.listdir(directory)
    except OSError:
        return []


def _target(link: str) -> str | None:
    try:
        return locations.absolute(os.path.join(os.path.dirname(link), os.readlink(link)), "")
    except OSError:
        return None


def _interpreter(script: str) -> str | None:
    """The program in a `#!` line. One that `env` looks for is on PATH, so it is shown already."""
    try:
        descriptor = os.open(script, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        regular = stat.S_ISREG(os.fstat(descriptor).st_mode)
        head = os.read(descriptor, 256) if regular else b""
    finally:
        os.close(descriptor)
    words = head[2:].partition(b"\n")[0].split() if head.startswith(b"#!") else []
    return locations.absolute(os.fsdecode(words[0]), "") if words else None
