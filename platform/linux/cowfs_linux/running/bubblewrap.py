"""A keeper as the first process of a bubblewrap sandbox, where no command can signal it."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from cowfs.errors import Error, UnavailableError
from cowfs.sandbox.enclosure import Place
from cowfs.sandbox.locations import within
from cowfs_linux.running.keeper import NAMESPACE_HINT, Keeper

_OWN = ("/dev", "/proc")
_OF_THE_LOADER = ("LD_LIBRARY_PATH", "LANG", "LC_ALL")


def enclose(places: Sequence[Place], *, shares_network: bool, project: str = "") -> Keeper:
    wrapper = [_program(project), "--unshare-all", "--as-pid-1", "--cap-drop", "ALL"]
    if shares_network:
        wrapper.append("--share-net")
    with ExitStack() as stack:
        descriptors = {
            place.path: stack.enter_context(open(_holding(place.content), "rb")).fileno()
            for place in places
            if place.access == "file"
        }
        wrapper += _system({place.path for place in places})
        for place in places:
            wrapper += _arguments(place, descriptors)
        # Last, since what lies within them has to be made first.
        for place in places:
            if place.access == "blocked" and place.is_directory:
                is_passed = any(within(each.path, place.path) for each in places if each != place)
                wrapper += ["--chmod", "0111" if is_passed else "0", place.path]
                wrapper += ["--remount-ro", place.path]
        wrapper += ["--remount-ro", "/", "--chdir", "/", "--"]
        try:
            return Keeper(
                wrapper=wrapper,
                descriptors=list(descriptors.values()),
                environment={k: os.environ[k] for k in _OF_THE_LOADER if k in os.environ},
            )
        except Error as error:
            is_denied = any(word in error.message for word in ("namespace", "uid map", "RTM_"))
            raise UnavailableError(
                f"bubblewrap cannot make a sandbox: {error.message.removeprefix('bwrap: ')}",
                hint=NAMESPACE_HINT if is_denied else "`cowfs doctor` shows what works here",
            ) from None


def _program(project: str) -> str:
    """Never one from the project, such as in an activated environment: a command can write it."""
    directories = [
        directory
        for directory in os.environ.get("PATH", os.defpath).split(os.pathsep)
        if os.path.isabs(directory) and not (project and within(directory, project))
    ]
    found = shutil.which("bwrap", path=os.pathsep.join(directories))
    if found is None:
        raise UnavailableError(
            "isolation bubblewrap needs bwrap, which is not installed",
            hint="run `sudo apt install bubblewrap`, or install your distribution's package",
        )
    return found


def _system(replaced: set[str]) -> Iterator[str]:
    """One by one: a bind of `/` would have to go through every mount below /tmp and /run too."""
    for path in sorted(f"/{name}" for name in os.listdir("/")):
        if path in _OWN or path in replaced:
            continue
        if os.path.islink(path):
            yield from ("--symlink", os.readlink(path), path)
        else:
            yield from ("--ro-bind-try", path, path)
    yield from ("--proc", "/proc", "--dev", "/dev")


def _arguments(place: Place, descriptors: dict[str, int]) -> tuple[str, ...]:
    match place.access:
        case "read":
            return "--ro-bind", place.source, place.path
        case "write":
            return (
                "--dev-bind" if within(place.path, "/dev") else "--bind",
                place.source,
                place.path,
            )
        case "link":
            return "--symlink", place.source, place.path
        case "file":
            return "--perms", "0600", "--file", str(descriptors[place.path]), place.path
        case "blocked" if not place.is_directory:
            # No device can be opened through such a bind.
            return "--ro-bind", os.devnull, place.path
        case _:
            return "--tmpfs", place.path


def _holding(content: bytes) -> int:
    descriptor = os.memfd_create("cowfs-file")
    os.pwrite(descriptor, content, 0)
    return descriptor
