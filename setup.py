"""What pyproject.toml cannot say: the two package roots and the C extension."""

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
)
linux = find_packages("platform/linux")

setup(
    packages=[*find_packages(include=["cowfs", "cowfs.*"]), *linux],
    package_dir={"cowfs": "cowfs", "cowfs_linux": "platform/linux/cowfs_linux"},
    package_data={"": ["py.typed", "*.pyi"]},
    ext_modules=[native] if sources and sys.platform == "linux" else [],
)
