"""Builds start from a copy of the checkout's files, so that they leave nothing in it."""

import os
import shutil
import sys

import pytest

from tests.packaging.environments import run
from tests.support.unprivileged import CHECKOUT


@pytest.fixture(scope="session")
def source_names():
    listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = run("git", "-c", f"safe.directory={CHECKOUT}", *listing, cwd=CHECKOUT).split("\0")
    return {name for name in names if (CHECKOUT / name).is_file()}


@pytest.fixture(scope="session")
def copy_sources(tmp_path_factory, source_names):
    def copy():
        root = tmp_path_factory.mktemp("sources")
        for name in source_names:
            os.makedirs((root / name).parent, exist_ok=True)
            shutil.copy(CHECKOUT / name, root / name)
        return root

    return copy


@pytest.fixture(scope="session")
def sdist(copy_sources):
    root = copy_sources()
    build = "from setuptools import build_meta; build_meta.build_sdist('dist')"
    run(sys.executable, "-c", build, cwd=root)
    (archive,) = (root / "dist").iterdir()
    return archive
