"""How long the command takes, against the start of Python."""

import os
import sys
from collections.abc import Iterator

import cowfs
from bench.contenders import all_opened, new_project, views
from bench.measurement import Measurement, Setup, verify
from bench.shell import run
from bench.sites import Site, dropping
from bench.sources import make_small_files
from bench.turns import Samples, order

_PYTHON = "python -c pass"
_STATUS_TARGET, _MOUNT_TARGET = 4, 20
# What the script that pip installs does, wherever that may have been put.
_COWFS = (sys.executable, "-c", "import re, sys, cowfs.cli.entry as e; sys.exit(e.run())")


def measure(setup: Setup) -> Iterator[Measurement]:
    if views(setup):
        yield from _status(setup).compared([_PYTHON, *views(setup)], _PYTHON, _STATUS_TARGET)
        yield from _mount(setup).compared([_PYTHON, *views(setup)], _PYTHON, _MOUNT_TARGET)


def _status(setup: Setup) -> Samples:
    template = setup.scratch / "template"
    edited = make_small_files(template, 100)[0]
    with all_opened(views(setup), setup.scratch, template) as sites:
        samples = Samples("cowfs status", sites.values())
        for site in sites.values():
            (site.path / edited).write_text("edited\n")
        for number in range(-1, 3 * setup.runs):
            for name in order([_PYTHON, *sites], number):
                if name == _PYTHON:
                    _start_python(samples, setup, number)
                    continue
                site = sites[name]
                state = f"--state-dir={site.project.with_suffix('.state')}"
                with samples.taking(name, site, counted=number >= 0):
                    said = run(*_COWFS, state, "-C", site.project, "status")
                verify(site.flavour.mode.encode() in said, "status names the view's mode")
    return samples


def _mount(setup: Setup) -> Samples:
    """Of a new view. Each is gone before the next starts."""
    samples, flavours = Samples("cowfs mount", ()), views(setup)
    for number in range(setup.runs):
        for name in order([_PYTHON, *flavours], number):
            if name == _PYTHON:
                for _ in range(3):
                    _start_python(samples, setup, number)
                continue
            flavour, project = flavours[name], new_project(setup.scratch, name)
            (project / "file").touch()
            state, mountpoint = project.with_suffix(".state"), project.with_suffix(".mount")
            options = [f"--state-dir={state}", f"--mode={flavour.mode}"]
            options += [f"--durability={flavour.durability}", f"--provider={flavour.provider}"]
            with samples.taking(name, Site(project)):
                run(*_COWFS, "mount", *options, project, mountpoint)
            with dropping(cowfs.open(project, state_dir=state)):
                verify(os.listdir(mountpoint) == ["file"], "the mount shows the project")
    return samples


def _start_python(samples: Samples, setup: Setup, number: int) -> None:
    with samples.taking(_PYTHON, Site(setup.scratch), counted=number >= 0):
        run(sys.executable, "-c", "pass")
