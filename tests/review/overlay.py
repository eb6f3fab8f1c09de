"""A private view without a mount: a copy of the project, and a record of what was changed in it.

Before each command the copy is brought up to date with the project, except where the view has
changed it, as a lazy overlay would show it. Each command's changes count as simultaneous.
"""

import os
import shutil
import subprocess
from pathlib import Path

from cowfs.engine.rulings import Touched
from cowfs.engine.trees import Item
from cowfs.review.gitbasis import basis, concerns, needs_basis
from cowfs.review.uniting import unite

ENV = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": str(Path(__file__).with_name("gitconfig")),
}
PRELUDE = 'save() { echo "$1" > "$1"; git add "$1"; git commit -qm "$1"; }\n'
DIRECTORY = "directory"


def run(root, script):
    done = subprocess.run(
        ["sh", "-ec", PRELUDE + script], cwd=root, env=ENV, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def scan(root):
    """Each path's content, or DIRECTORY."""
    found = {}
    top = os.fsencode(root)
    for directory, directories, names in os.walk(top):
        prefix = (directory + b"/")[len(top) + 1 :]
        found |= dict.fromkeys([prefix + name for name in directories], DIRECTORY)
        for name in names:
            with open(directory + b"/" + name, "rb") as file:
                found[prefix + name] = file.read()
    return found


def put(root, path, content):
    file = root / os.fsdecode(path)
    if file.is_file():
        file.unlink()
    if content == DIRECTORY:
        file.mkdir(parents=True, exist_ok=True)
    elif content is not None:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)


def ancestors(path):
    while path := path.rpartition(b"/")[0]:
        yield path


class ScannedTree:
    def __init__(self, contents, root=None):
        self._contents = {b"": DIRECTORY, **contents}
        self._paths = list(self._contents)
        self._keys = {path: key for key, path in enumerate(self._paths)}
        self._directory = root
        self.found = {}
        self.root = self._item(b"")

    def _item(self, path):
        if path not in self._contents:
            return None
        content = self._contents[path]
        mode = 0o40755 if content == DIRECTORY else 0o100644
        return Item(self._keys[path], mode, 0, 0, len(content), 0)

    def child(self, directory, name):
        return self._item((self._paths[directory.key] + b"/" + name).lstrip(b"/"))

    def names(self, directory):
        parts = [path.rpartition(b"/") for path in self._paths[1:]]
        return [name for parent, _, name in parts if parent == self._paths[directory.key]]

    def read(self, item, offset, length):
        return self._contents[self._paths[item.key]][offset : offset + length]

    def changed_outside(self, item):
        return (self._directory / os.fsdecode(self._paths[item.key])).stat().st_ctime_ns


class Overlay:
    def __init__(self, project, name):
        self.project, self.name = project, name
        self.root = project.with_name(f"view-{len(list(project.parent.iterdir()))}")
        self.root.mkdir()
        self.own, self.bases, self.noted = {}, {}, {}
        self.since = self._pass_time()

    def _pass_time(self):
        """A time that no earlier change is stamped after, and every later one is."""
        start = self.root.stat().st_ctime_ns
        while self.root.stat().st_ctime_ns == start:
            self.root.touch()
        return start

    def fork(self, name):
        fork = Overlay(self.project, name)
        fork.own, fork.bases, fork.noted = dict(self.own), dict(self.bases), dict(self.noted)
        fork.since = self.since
        return fork

    def contents(self):
        shown = {}
        made = {path: content for path, content in self.own.items() if content is not None}
        parents = {parent: DIRECTORY for path in made for parent in ancestors(path)}
        for path, content in (scan(self.project) | parents | self.own).items():
            above = [self.own.get(parent, DIRECTORY) for parent in ancestors(path)]
            if content is not None and all(each == DIRECTORY for each in above):
                shown[path] = content
        return shown

    def run(self, *scripts):
        for script in scripts:
            before, stale, project = self.contents(), scan(self.root), scan(self.project)
            for path in sorted(stale.keys() - before.keys(), reverse=True):
                if stale[path] == DIRECTORY:
                    shutil.rmtree(self.root / os.fsdecode(path))
                put(self.root, path, None)
            for path in sorted(before):
                if stale.get(path) != before[path]:
                    put(self.root, path, before[path])
            output = run(self.root, script)
            after, tree = scan(self.root), ScannedTree(before)
            # Git packs refs before it deletes their loose files.
            for path in sorted(before.keys() | after.keys()):
                if before.get(path) != after.get(path):
                    self._change(tree, path, project.get(path), after.get(path))
        return output

    def _change(self, tree, path, base, content):
        if path not in self.own:
            self.bases[path] = base
            if needs_basis(path):
                self.noted[path] = basis(tree, path)
        self.own[path] = content
        if content is None and self.bases[path] is None:
            # What the view made and removed again leaves no record.
            del self.own[path], self.bases[path]
            self.noted.pop(path, None)

    def touched(self, ours, theirs):
        return [
            Touched(
                path,
                is_directory=ours.get(path, theirs.get(path)) == DIRECTORY,
                deleted=path not in ours,
                contested=theirs.get(path) != base,
                base=base if needs_basis(path) and base != DIRECTORY else None,
                basis=self.noted.get(path),
            )
            for path in sorted(ours.keys() | theirs.keys())
            for base in [self.bases.get(path)]
            if (path in self.own or path not in ours)
            and not ours.get(path) == theirs.get(path) == base
        ]

    def rulings(self):
        ours, theirs = self.contents(), scan(self.project)
        touched = [change for change in self.touched(ours, theirs) if concerns(change.path)]
        trees = ScannedTree(ours), ScannedTree(theirs, self.project)
        return unite(*trees, touched, self.since, self.name)

    def conflicts(self, rulings):
        ours, theirs = self.contents(), scan(self.project)
        return [
            change.path
            for change in self._published(rulings)
            if change.contested
            and change.path not in rulings.ours
            and ours.get(change.path) != theirs.get(change.path)
        ]

    def _published(self, rulings):
        return [
            change
            for change in self.touched(self.contents(), scan(self.project))
            if rulings.theirs.isdisjoint([change.path, *ancestors(change.path)])
        ]

    def publish(self):
        locks = self.rulings().locks
        for lock in locks:
            (self.project / os.fsdecode(lock)).touch(exist_ok=False)
        rulings, ours = self.rulings(), self.contents()
        assert rulings.locks == locks
        assert not rulings.ours & rulings.theirs
        assert not self.conflicts(rulings)
        published = self._published(rulings)
        for change in reversed(published):
            file = self.project / os.fsdecode(change.path)
            if not file.is_dir():
                put(self.project, change.path, None)
            elif ours.get(change.path) != DIRECTORY and not any(file.iterdir()):
                file.rmdir()
        for change in published:
            put(self.project, change.path, ours.get(change.path))
        for path, content in rulings.written.items():
            put(self.project, path, content)
        for lock in locks:
            (self.project / os.fsdecode(lock)).unlink()
        return rulings
