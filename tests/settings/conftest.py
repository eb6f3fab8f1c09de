import json
from types import SimpleNamespace

import pytest

from cowfs.cli.main import main


@pytest.fixture
def files(workspace, project):
    """The paths of the two settings files, of which neither exists yet."""
    directory = workspace.root / "home/.config/cowfs"
    directory.mkdir(parents=True)
    return SimpleNamespace(user=directory / "cowfs.toml", project=project / "cowfs.toml")


@pytest.fixture
def config(project, capsys):
    """`cowfs config --json`, in this process."""

    def run(*arguments, code=0):
        status = main(["-C", str(project), "config", "--json", *arguments])
        printed = json.loads(capsys.readouterr().out)
        assert status == code, printed
        return printed["error"] if code else printed

    return run
