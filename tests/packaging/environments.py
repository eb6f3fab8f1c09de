"""Fresh virtual environments, and the main job done with the `cowfs` that is installed in one."""

import importlib.metadata
import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from packaging.requirements import Requirement

from tests.support.cli import Cli
from tests.support.snapshot import assert_same, snapshot

_BUILD_ENV = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
"""From before any fixture, since pip needs the user's settings to reach a registry."""


def run(*argv, cwd="/", code=0, **env):
    __tracebackhide__ = True
    done = subprocess.run(argv, cwd=cwd, env=_BUILD_ENV | env, capture_output=True, text=True)
    assert done.returncode == code, f"{argv}\n{done.stdout}{done.stderr}"
    return done.stderr if code else done.stdout


class InstalledCli(Cli):
    def argv(self, *arguments):
        return [*self.wrapper, *self.options, *arguments]


class Environment:
    def __init__(self, workspace):
        self._workspace = workspace
        root = workspace.root / "environment"
        run(sys.executable, "-m", "venv", "--without-pip", root)
        self._python = root / "bin/python"
        self.site = Path(sysconfig.get_path("purelib", "venv", {"base": root}))
        env = {name: value for name, value in workspace.env.items() if name != "PYTHONPATH"}
        self.cowfs = InstalledCli(workspace.project, env, wrapper=(root / "bin/cowfs",))

    def install(self, *arguments, **env):
        run(sys.executable, "-m", "pip", "--python", self._python, "install", *arguments, **env)

    def borrow_requirements(self, extra=""):
        """What the installed cowfs declares, linked from this environment instead of fetched."""
        (installed,) = importlib.metadata.distributions(name="cbcowfs", path=[str(self.site)])
        self._borrow(installed, extra)

    def _borrow(self, distribution, extra):
        for requirement in map(Requirement, distribution.requires or ()):
            if requirement.marker is None or requirement.marker.evaluate({"extra": extra}):
                needed = importlib.metadata.distribution(requirement.name)
                for top in {file.parts[0] for file in needed.files} - {"..", "__pycache__"}:
                    if not (self.site / top).exists():
                        (self.site / top).symlink_to(needed.locate_file(top))
                self._borrow(needed, "")

    def do_the_main_job(self):
        """Mount, edit, diff, abort, edit, commit and drop. Returns the view's status."""
        project, cowfs = self._workspace.project, self.cowfs
        baseline = snapshot(project)
        place = Path(cowfs("mount").stdout.strip())
        assert place != project
        status = cowfs.json("status")

        self._workspace.sh(place, "echo more >>README.md; rm -r src; echo new >new.txt")
        patch = cowfs("diff").stdout
        assert all(line in patch.splitlines() for line in ("+more", "-app", "+new")), patch
        cowfs("abort")
        assert_same(baseline, snapshot(project))
        assert (place / "src/app.py").read_text() == "app\n"

        (place / "status.json").write_text(kept := json.dumps(status))
        cowfs("commit")
        assert cowfs.json("diff")["changes"] == []
        cowfs("drop")
        assert (project / "status.json").read_text() == kept
        return status
