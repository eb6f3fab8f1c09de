import json
from contextlib import ExitStack

import pytest

from tests.integrations.pi.driver import Pi
from tests.support import node


@pytest.fixture
def clone(tmp_path_factory):
    return node.clone("pi", tmp_path_factory.getbasetemp() / "clone")


@pytest.fixture
def env(workspace, tmp_path_factory, clone):
    """With the extension installed: the settings are what `pi install` leaves."""
    settings = workspace.root / "home/.pi/agent/settings.json"
    settings.parent.mkdir(parents=True)
    settings.write_text(json.dumps({"packages": [str(clone / "integrations/pi")]}))
    return node.environment(workspace, tmp_path_factory)


@pytest.fixture
def start(project, env):
    """`start(*options, **variables)` gives a Pi in the project."""
    with ExitStack() as stack:

        def start(*options, **variables):
            pi = Pi(project, env | variables, *options)
            stack.callback(pi.quit)
            return pi

        yield start
