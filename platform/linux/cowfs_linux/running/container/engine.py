"""The container engine of this machine, and what it can enforce."""

import json
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from cowfs.errors import UnavailableError, UsageError
from cowfs.sandbox.policy import Policy

_ENGINES = ("podman", "docker")
_PATIENCE = 60
_CONTROLLERS = {"memory": "memory", "cpus": "cpu", "pids": "pids"}
_DOCKER_FEATURES = {"memory": "MemoryLimit", "cpus": "CpuCfsQuota", "pids": "PidsLimit"}
_HYBRID_CONTROLLERS = Path("/sys/fs/cgroup/unified/cgroup.controllers")


class Engine(Struct, frozen=True, kw_only=True):
    """`command` starts its client. `ignored` says, by limit, why it would not hold."""

    name: Literal["podman", "docker"]
    command: tuple[str, ...]
    is_rootless: bool
    ignored: dict[str, str]


class Image(Struct, frozen=True):
    id: str
    environment: dict[str, str]


def shortcomings(policy: Policy) -> dict[str, str]:
    """Why each rule of `policy` that this machine cannot enforce would fail, as `cause; remedy`."""
    try:
        engine = find_engine(policy.container.engine)
    except UnavailableError as error:
        return {"isolation": f"{error.message}; {error.hint}"}
    return {
        limit: reason
        for limit, reason in engine.ignored.items()
        if getattr(policy.container, limit) is not None
    }


def find_engine(wanted: str) -> Engine:
    if wanted not in ("auto", *_ENGINES):
        raise UsageError(f"unknown container engine {wanted!r}", hint="use auto, podman or docker")
    names = _ENGINES if wanted == "auto" else (wanted,)
    for program in filter(None, map(shutil.which, names)):
        return _examine(program)
    raise UnavailableError(
        f"{' or '.join(names)} is needed, and is not installed",
        hint=f"install {names[0]}, or use isolation bubblewrap",
    )


def find_image(engine: Engine, name: str) -> Image:
    """Nothing is pulled: a command that was denied the network should not cause a download."""
    (found,) = _ask(
        [*engine.command, "image", "inspect", "--", name],
        failure=f"{engine.name} has no image {name}",
        hint=f"`{engine.name} pull` fetches an image, and `{engine.name} images` lists them",
    )
    variables = ((found.get("Config") or {}).get("Env")) or ()
    return Image(found["Id"], dict(each.split("=", 1) for each in variables if "=" in each))


def last_words(output: bytes) -> str:
    """An engine's error, without the warnings before it and the advice after it."""
    lines = [line for line in output.decode(errors="replace").splitlines() if line.strip()]
    errors = [line for line in lines if line.startswith(("Error", "docker:"))]
    last = (errors or lines or ["it gave no reason"])[-1]
    return last.removeprefix("docker: ").removeprefix("Error: ")


@cache
def _examine(program: str) -> Engine:
    name = os.path.basename(program)
    failure, hint = f"{name} does not work", f"`{name} info` should succeed"
    facts = _ask([program, "info", "--format={{json .}}"], failure=failure, hint=hint)
    if errors := facts.get("ServerErrors"):  # Some releases of docker exit with 0 all the same.
        raise UnavailableError(f"{failure}: {errors[0]}", hint=hint)
    # A program named docker may be podman.
    engine = _podman(program, facts["host"]) if "host" in facts else _docker(program, facts)
    if os.geteuid() != 0 and not engine.is_rootless:
        raise UnavailableError(
            f"{name} runs as root, and only you can enter your views",
            hint="use rootless podman or rootless docker",
        )
    return engine


def _podman(program: str, host: dict[str, Any]) -> Engine:
    if host["serviceIsRemote"]:
        raise _elsewhere("podman")
    is_rootless = host["security"]["rootless"]
    if is_rootless and (host["cgroupVersion"], host["cgroupManager"]) != ("v2", "systemd"):
        reason = (
            "rootless podman ignores limits unless systemd manages cgroups v2;"
            " log in to a systemd session on cgroups v2, or remove the limit"
        )
        ignored = dict.fromkeys(_CONTROLLERS, reason)
    else:
        present = host.get("cgroupControllers") or ()
        ignored = {
            limit: _lacks_controller("podman", limit, is_rootless)
            for limit, controller in _CONTROLLERS.items()
            if controller not in present
        }
    command = (program, *_runtime_options(host))
    return Engine(name="podman", command=command, is_rootless=is_rootless, ignored=ignored)


def _runtime_options(host: dict[str, Any]) -> list[str]:
    """crun starts nothing where cgroups v1 and v2 both have controllers."""
    is_hybrid = (
        host["cgroupVersion"] == "v1"
        and _HYBRID_CONTROLLERS.exists()
        and _HYBRID_CONTROLLERS.read_text().strip()
    )
    if host["ociRuntime"]["name"] != "crun" or not is_hybrid:
        return []
    if runc := shutil.which("runc") or shutil.which("runc", path="/usr/sbin"):
        return [f"--runtime={runc}"]
    raise UnavailableError(
        "podman's runtime, crun, does not support this machine's hybrid cgroups",
        hint="install runc",
    )


def _docker(program: str, facts: dict[str, Any]) -> Engine:
    if facts.get("OperatingSystem") == "Docker Desktop":
        raise _elsewhere("docker")
    is_rootless = "name=rootless" in (facts.get("SecurityOptions") or ())
    ignored = {
        limit: _lacks_controller("docker", limit, is_rootless)
        for limit, feature in _DOCKER_FEATURES.items()
        if not facts.get(feature) or facts.get("CgroupDriver") == "none"
    }
    return Engine(name="docker", command=(program,), is_rootless=is_rootless, ignored=ignored)


def _lacks_controller(name: str, limit: str, is_rootless: bool) -> str:
    remedy = "have systemd delegate it to you (`Delegate=`)" if is_rootless else "enable it"
    return (
        f"{name} lacks the {_CONTROLLERS[limit]} cgroup controller; {remedy}, or remove the limit"
    )


def _elsewhere(name: str) -> UnavailableError:
    return UnavailableError(
        f"{name} runs its containers on another machine, which cannot see a view",
        hint="use an engine on this machine",
    )


def _ask(command: list[str], *, failure: str, hint: str) -> Any:
    try:
        # Rootless podman leaves a process behind, which must not keep a view busy.
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, cwd="/", timeout=_PATIENCE
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UnavailableError(f"{failure}: {error}", hint=hint) from None
    if done.returncode:
        raise UnavailableError(f"{failure}: {last_words(done.stderr)}", hint=hint)
    try:
        return json.loads(done.stdout)
    except ValueError:
        raise UnavailableError(f"{failure}: its answer is not JSON", hint=hint) from None
