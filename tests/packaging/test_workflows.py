import shutil

import pytest

from tests.packaging.environments import run
from tests.support.unprivileged import CHECKOUT


@pytest.fixture
def actionlint(tmp_path):
    if installed := shutil.which("actionlint"):
        return installed
    assert shutil.which("micromamba"), "install actionlint, or micromamba to fetch it with"
    places = ["--root-prefix", tmp_path / "mamba", "--prefix", tmp_path / "tools"]
    run(
        "micromamba",
        "create",
        "-q",
        "-y",
        *places,
        "--override-channels",
        "-c",
        "conda-forge",
        "actionlint",
    )
    return tmp_path / "tools/bin/actionlint"


@pytest.mark.long
def test_actionlint_accepts_the_workflows(actionlint, tmp_path):
    workflows = sorted((CHECKOUT / ".github/workflows").iterdir())
    run(actionlint, *workflows)
    (spoilt := tmp_path / "spoilt.yml").write_text(
        workflows[0].read_text().replace("steps", "step")
    )
    run(actionlint, spoilt, code=1)
