import io
import os

import pytest

from tests.engine.conftest import Bench, PrivateBench


class Subject:
    """An unmounted view of a project that starts with `files`: bytes, or a link's target."""

    def __init__(self, root, mode, files):
        self.project = root / "project"
        self.project.mkdir(parents=True)
        for name, content in files.items():
            path = self.project / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, bytes):
                path.write_bytes(content)
            else:
                path.symlink_to(content)
        self.bench = (PrivateBench if mode == "private" else Bench)(self.project, root / "store")
        self.do, self.view = self.bench.do, self.bench.view

    def reopen(self):
        self.bench.open()
        self.do, self.view = self.bench.do, self.bench.view

    def put(self, files):
        """Replace each path, or with None remove it, making the directories above it."""
        for path, content in files.items():
            self.make_directories(os.path.dirname(path))
            if self.exists(path):
                self.do("unlink", path)
            if isinstance(content, bytes):
                self.do("save", path, content)
            elif content is not None:
                self.do("symlink", path, os.fsencode(content))

    def make_directories(self, path):
        if path and not self.exists(path):
            self.make_directories(os.path.dirname(path))
            self.do("mkdir", path)

    def exists(self, path):
        try:
            self.do("node", path)
        except FileNotFoundError:
            return False
        return True

    def report(self, form="patch", **options):
        out = io.BytesIO()
        report = self.view.report(out, form, **options)
        return out.getvalue(), report

    def sensitive(self):
        return {change.path: change.sensitive for change in self.view.diff() if change.sensitive}


@pytest.fixture
def subject(tmp_path, mode):
    made = []

    def make(files=()):
        made.append(Subject(tmp_path / str(len(made)), mode, dict(files)))
        return made[-1]

    yield make
    for each in made:
        each.bench.close()
