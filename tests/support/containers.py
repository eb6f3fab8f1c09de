"""A podman whose storage and settings lie in a test's directory, and an image of local files."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

IMAGE = "localhost/cowfs-test"
BARE_IMAGE = "localhost/cowfs-test-bare"
_PROGRAMS = ["bash", "cat", "chmod", "cp", "env", "head", "ls", "mkdir", "sleep", "stty"]
_STORAGE = """\
[storage]
driver = "vfs"
graphroot = "{0}/graph"
rootless_storage_path = "{0}/graph"
runroot = "{0}/run"
"""
_SETTINGS = """\
[containers]
default_sysctls = []
[network]
network_config_dir = "{0}/networks"
[engine]
tmp_dir = "{0}/tmp"
cgroup_manager = "cgroupfs"
events_logger = "none"
lock_type = "file"
"""


class Podman:
    """`settings` are the variables that keep it in `directory`."""

    def __init__(self, directory: Path) -> None:
        (directory / "storage.conf").write_text(_STORAGE.format(directory))
        (directory / "containers.conf").write_text(_SETTINGS.format(directory))
        self.settings = {
            "CONTAINERS_STORAGE_CONF": str(directory / "storage.conf"),
            "CONTAINERS_CONF": str(directory / "containers.conf"),
            "XDG_RUNTIME_DIR": str(directory),
        }

    def containers(self, image: str = IMAGE) -> list[str]:
        listing = subprocess.check_output(["podman", "ps", "-a", "--format={{.Image}}"], text=True)
        return [name for name in listing.split() if name == f"{image}:latest"]

    def restart(self) -> None:
        """Ends rootless podman's lasting process, which misses new mounts unless `/` is shared."""
        if os.geteuid():
            subprocess.run(["podman", "system", "migrate"], check=True)


@pytest.fixture(scope="module")
def podman() -> Iterator[Podman]:
    # Not in pytest's directory: podman refuses a `runroot` of more than 50 bytes.
    with TemporaryDirectory(dir="/tmp") as name, pytest.MonkeyPatch.context() as patch:
        engine = Podman(Path(name))
        for variable, value in engine.settings.items():
            patch.setenv(variable, value)
        yield engine
        if left := engine.containers():
            subprocess.run(["podman", "rm", "--all", "--force", "--time=0"], check=True)
        if os.geteuid():
            subprocess.run(["podman", "unshare", "rm", "-rf", f"{name}/graph/vfs"], check=True)
        engine.restart()
        assert not left


@pytest.fixture(scope="module")
def image(podman: Podman, tmp_path_factory: pytest.TempPathFactory) -> None:
    root = _gather_programs(tmp_path_factory.mktemp("image") / "root")
    import_image(IMAGE, root, "PATH=/from/image:/bin", "KEPT=image", "JAVA_HOME=/from/image")


@pytest.fixture
def workspace_podman(podman: Podman, workspace, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    """The workspace's commands find that podman, and not the machine's own storage."""
    workspace.env.update(podman.settings)
    for name, value in podman.settings.items():
        monkeypatch.setenv(name, value)
    podman.restart()
    yield
    podman.restart()


def import_image(name: str, root: Path, *variables: str) -> None:
    archive = shutil.make_archive(str(root), "tar", root, owner="root", group="root")
    changes = [f"--change=ENV {variable}" for variable in variables]
    subprocess.run(["podman", "import", "-q", *changes, archive, name], check=True)


def _gather_programs(root: Path) -> Path:
    """A shell and a few tools, with their libraries. There is no Python."""
    (root / "bin").mkdir(parents=True)
    programs = [shutil.copy(shutil.which(name), root / "bin") for name in _PROGRAMS]
    (root / "bin/sh").symlink_to("bash")
    needed = subprocess.run(["ldd", *programs], capture_output=True, text=True, check=True).stdout
    for library in set(re.findall(r"(/\S+) \(0x", needed)):
        copy = root / library.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, copy)
    return root
