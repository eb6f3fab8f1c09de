"""How long the command takes, against the start of Python."""

import os
import venv
from collections.abc import Iterator
from pathlib import Path
from site import getsitepackages, getusersitepackages

import cowfs
import cowfs_linux
from bench.contenders import all_opened, new_project, views
from bench.measurement import Measurement, Setup, verify
from bench.shell import run
from bench.sites import Site, dropping
from bench.sources import make_small_files
from bench.turns import Samples, order

_PYTHON = "python -c pass"
_STATUS_TARGET, _MOUNT_TARGET = 4, 20
# What the script that pip installs does.
_SCRIPT = "import re, sys, cowfs.cli.entry as entry; sys.exit(entry.run())"


def measure(setup: Setup) -> Iterator[Measurement]:
    if views(setup):
        python, names = _bare_python(setup.scratch / "venv"), [_PYTHON, *views(setup)]
        yield from _status(python, setup).compared(names, _PYTHON, _STATUS_TARGET)
        yield from _mount(python, setup).compared(names, _PYTHON, _MOUNT_TARGET)


def _bare_python(directory: Path) -> Path:
    """An interpreter that finds cowfs and its dependencies, and runs no hooks when it starts.

    The hook of an editable install takes longer than Python itself, which would flatter the ratios.
    """
    venv.create(directory, symlinks=True)
    roots = [str(Path(package.__path__[0]).parent) for package in (cowfs, cowfs_linux)]
    (packages,) = directory.glob("lib/*/site-packages")
    paths = dict.fromkeys([*roots, *getsitepackages(), getusersitepackages()])
    (packages / "cowfs.pth").write_text("\n".join(paths))
    return directory / "bin/python"


def _status(python: Path, setup: Setup) -> Samples:
    template = setup.scratch / "template"
    edited = make_small_files(template, 100)[0]
    with all_opened(views(setup), setup.scratch, template) as sites:
        samples = Samples("cowfs status", sites.values(), setup)
        for site in sites.values():
            (site.path / edited).write_text("edited\n")
        for number in range(-1, 3 * setup.runs):
            for name in order([_PYTHON, *sites], number):
                if name == _PYTHON:
                    _start(python, samples, number)
                    continue
                site = sites[name]
                state = f"--state-dir={site.project.with_suffix('.state')}"
                with samples.taking(name, site, counted=number >= 0):
                    said = run(python, "-c", _SCRIPT, state, "-C", site.project, "status")
                verify(site.flavour.mode.encode() in said, "status names the view's mode")
    return samples


def _mount(python: Path, setup: Setup) -> Samples:
    """Of a new view. Each is gone before the next starts."""
    samples, flavours = Samples("cowfs mount", (), setup), views(setup)
    for number in range(setup.runs):
        for name in order([_PYTHON, *flavours], number):
            if name == _PYTHON:
                for _ in range(3):
                    _start(python, samples, number)
                continue
            flavour, project = flavours[name], new_project(setup.scratch, name)
            (project / "file").touch()
            state, mountpoint = project.with_suffix(".state"), project.with_suffix(".mount")
            options = [f"--state-dir={state}", f"--mode={flavour.mode}"]
            options += [f"--durability={flavour.durability}", f"--provider={flavour.provider}"]
            with samples.taking(name, Site(project)):
                run(python, "-c", _SCRIPT, "mount", *options, project, mountpoint)
            with dropping(cowfs.open(project, state_dir=state)):
                verify(os.listdir(mountpoint) == ["file"], "the mount shows the project")
    return samples


def _start(python: Path, samples: Samples, number: int) -> None:
    with samples.taking(_PYTHON, Site(python.parent), counted=number >= 0):
        run(python, "-c", "pass")
