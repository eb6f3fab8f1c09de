"""What pyproject.toml cannot say: the package roots and the C extension."""

import os
import sys
from glob import glob

from setuptools import Extension, find_packages, setup

sources = sorted(glob("native/*.c"))
native = Extension(
    "cowfs_linux._native",
    sources=sources,
    depends=sorted(glob("native/*.h")),
    include_dirs=["native"],
    extra_compile_args=["-fvisibility=hidden"],
    # Without it cowfs falls back to pyfuse3 or to copy mode, and says so.
    optional=not os.environ.get("REQUIRE_COWFS_EXTENSION"),
)
systems = {f"cowfs_{name}": f"platform/{name}" for name in ("linux", "macos", "windows")}
parts = [package for home in systems.values() for package in find_packages(home)]

setup(
    packages=[*find_packages(include=["cowfs", "cowfs.*"]), *parts],
    package_dir={"cowfs": "cowfs", **{name: f"{home}/{name}" for name, home in systems.items()}},
    package_data={"": ["py.typed", "*.pyi"]},
    ext_modules=[native] if sources and sys.platform == "linux" else [],
)
