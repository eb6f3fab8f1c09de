"""Building the tests' own shared libraries, outside the source tree."""

import subprocess
from pathlib import Path


def shared_library(target: Path, *arguments: str | Path) -> Path:
    subprocess.run(["cc", "-shared", "-fPIC", "-g", "-o", target, *arguments], check=True)
    return target
