"""What a view cannot cover, for `mount` to warn of."""

import contextlib
import os

from cowfs.engine.trees import Tree, find, read_file

_ENVIRONMENTS = (b".venv", b"venv", b"env", b".env", b"virtualenv")


def warnings(tree: Tree, project: str, *, in_place: bool, for_command: bool = False) -> list[str]:
    """Looks only at a few well-known names, so that mounting never walks the project.

    A view that is `for_command` is seen at the project's own path.
    """
    found = []
    with contextlib.suppress(OSError):
        if outside := _outside_git_directory(tree, project):
            found.append(
                f"this worktree's git directory, {outside}, is outside the project:"
                " abort will not take back commits or staging"
            )
        for inner in () if in_place or for_command else _inner_worktrees(tree, project):
            found.append(
                f"the worktree {inner} names the project's own path, so what git does in it"
                " bypasses the view; use `cowfs shell`"
            )
        for name in () if in_place or for_command else _ENVIRONMENTS:
            if _names_project(tree, name, project):
                found.append(
                    f"the scripts in {name.decode()} name the project's own path, so what they"
                    " install bypasses the view; use `cowfs shell`, or mount with --in-place"
                )
    if in_place:
        found.append(
            "your own saves here now belong to the view too, and programs that are already"
            ' inside the directory bypass it; in a shell, run `cd "$PWD"`'
        )
    return found


def _outside_git_directory(tree: Tree, project: str) -> str | None:
    pointer = find(tree, b".git")
    if pointer is None or pointer.is_directory:
        return None
    text = tree.read(pointer, 0, 8192).strip().removeprefix(b"gitdir:").strip()
    path = os.path.normpath(os.path.join(project, os.fsdecode(text)))
    return None if os.path.join(path, "").startswith(os.path.join(project, "")) else path


def _inner_worktrees(tree: Tree, project: str) -> list[str]:
    listed, home = find(tree, b".git/worktrees"), os.fsencode(project) + b"/"
    names = sorted(tree.names(listed)) if listed and listed.is_directory else []
    pointers = (read_file(tree, b".git/worktrees/%s/gitdir" % name) or b"" for name in names)
    inner = (pointer.removeprefix(home) for pointer in pointers if pointer.startswith(home))
    return [os.fsdecode(os.path.dirname(pointer)) for pointer in inner]


def _names_project(tree: Tree, name: bytes, project: str) -> bool:
    if find(tree, name + b"/pyvenv.cfg") is None:
        return False
    scripts = (read_file(tree, name + script) or b"" for script in (b"/bin/activate", b"/bin/pip"))
    return any(os.fsencode(project) + b"/" in script for script in scripts)
