"""What cowfs makes of an engine's description of itself. Scripts stand in for the engines."""

import json
import os

import pytest

from cowfs.errors import UnavailableError, UsageError
from cowfs.sandbox.enclosure import Place
from cowfs.sandbox.policy import Container, Network, Policy
from cowfs_linux.running.container import shortcomings
from cowfs_linux.running.container.engine import find_engine
from cowfs_linux.running.container.options import run_options

LIMITED = Policy(container=Container("image", memory=1 << 30, cpus=1.5, pids=99))
LIMITS = {"memory", "cpus", "pids"}
DOCKER = {
    "MemoryLimit": True,
    "CpuCfsQuota": True,
    "PidsLimit": True,
    "CgroupDriver": "systemd",
    "SecurityOptions": ["name=rootless"],
}


def podman(**changes):
    host = {
        "serviceIsRemote": False,
        "security": {"rootless": True},
        "cgroupVersion": "v2",
        "cgroupManager": "systemd",
        "cgroupControllers": ["cpu", "memory", "pids"],
        "ociRuntime": {"name": "runc"},
    }
    return {"host": host | changes}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """No other engine can be found."""

    def install(name, facts, then=""):
        (tmp_path / name).write_text(f"#!/bin/sh\necho '{json.dumps(facts)}'\n{then}\n")
        (tmp_path / name).chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    return install


@pytest.mark.parametrize(
    ("name", "facts", "lacking"),
    [
        ("podman", podman(), set()),
        ("podman", podman(cgroupVersion="v1"), LIMITS),
        ("podman", podman(cgroupManager="cgroupfs"), LIMITS),
        ("podman", podman(cgroupControllers=["memory", "pids"]), {"cpus"}),
        ("podman", podman(serviceIsRemote=True), {"isolation"}),
        ("docker", podman(cgroupVersion="v1"), LIMITS),
        ("docker", DOCKER, set()),
        ("docker", DOCKER | {"PidsLimit": False}, {"pids"}),
        ("docker", DOCKER | {"CgroupDriver": "none"}, LIMITS),
        ("docker", DOCKER | {"OperatingSystem": "Docker Desktop"}, {"isolation"}),
        ("docker", {"ServerErrors": ["no daemon"]}, {"isolation"}),
        ("neither", {}, {"isolation"}),
    ],
)
def test_only_rules_that_were_asked_for_and_would_not_hold_fall_short(
    install, name, facts, lacking
):
    install(name, facts)
    assert shortcomings(LIMITED).keys() == lacking
    assert shortcomings(Policy()).keys() == lacking - LIMITS


def test_rootful_engine_is_refused_to_an_ordinary_user(install, monkeypatch):
    install("docker", DOCKER | {"SecurityOptions": []})
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert "docker runs as root" in shortcomings(LIMITED)["isolation"]
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    assert shortcomings(LIMITED) == {}


def test_broken_engine_is_reported_by_its_own_error_and_not_replaced(install):
    install("podman", {}, "echo 'a warning\nError: no storage\nsee the manual' >&2; exit 125")
    install("docker", DOCKER)
    assert shortcomings(LIMITED)["isolation"].startswith("podman does not work: no storage;")
    assert shortcomings(Policy(container=Container(engine="docker"))) == {}
    with pytest.raises(UsageError, match="unknown container engine 'lxc'"):
        find_engine("lxc")


@pytest.mark.parametrize(
    ("network", "wanted"),
    [
        (Network("allow"), "host"),
        (Network("allow", deny=("example.org",)), "none"),
        (Network("allowlist", allow=("example.org",)), "none"),
    ],
)
def test_machines_network_is_shared_only_when_nothing_is_denied(install, network, wanted):
    install("docker", DOCKER)
    assert f"--network={wanted}" in run_options(find_engine("auto"), Policy(network=network), [])


@pytest.mark.parametrize(
    "place",
    [Place("/a\udcff", "read", "/a"), Place("/a", "read", "/a\r\n"), Place("/a:b", "scratch")],
)
def test_path_that_the_engine_would_misread_is_refused(install, place):
    install("docker", DOCKER)
    with pytest.raises(UnavailableError, match="cannot mount a path with this name"):
        run_options(find_engine("auto"), Policy(), [place])
