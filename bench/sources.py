"""Realistic trees that need no download."""

import math
import os
import random
import shutil
import sysconfig
from pathlib import Path

_LEFT_OUT = ("site-packages", "dist-packages", "__pycache__", "lib-dynload", "config-*")
_FOLDERS = ("dist", "lib", "src", "esm", "cjs", "types", "internal", "rules", "locale")
_SUFFIXES = (".js", ".js", ".js", ".d.ts", ".js.map", ".json", ".md")
_LARGEST = 8 << 20
_PER_DIRECTORY = 20


def copy_standard_library(target: Path, *, at_least: int = 2000, tests: bool = True) -> int:
    """Fill `target`, and return the number of files.

    Many distributions ship the library without its tests, so it is repeated until there are enough.
    """
    ignore = shutil.ignore_patterns(*_LEFT_OUT, *(() if tests else ("test",)))
    library = sysconfig.get_path("stdlib")
    destination = target
    while True:
        shutil.copytree(library, destination, ignore=ignore, symlinks=True, dirs_exist_ok=True)
        count = sum(not path.is_dir() for path in target.rglob("*"))
        if count >= at_least:
            return count
        destination = target / f"copy-{count}"


def make_node_modules(target: Path, count: int) -> None:
    """Make `count` files, the same each time, in the shape of an npm installation.

    Most packages are tiny and a few are huge; some are scoped or nested in another. Sizes are
    log-normal, with a median of 1.5 KiB and a mean of 7 KiB. A directory holds about 8 files.
    """
    chance = random.Random(0)
    noise = chance.randbytes(_LARGEST)
    (target / ".bin").mkdir(parents=True)
    package = target
    while count:
        parents = [target, target / f"@scope{count % 20}", package / "node_modules"]
        package = chance.choices(parents, weights=[7, 2, 1])[0] / f"package-{count}"
        package.mkdir(parents=True)
        directories = [package]
        files = min(count, 3 + int(chance.lognormvariate(math.log(10), 1.6)))
        for number in range(files):
            if number and chance.random() < 0.1:
                directories.append(
                    chance.choice(directories) / f"{chance.choice(_FOLDERS)}{number}"
                )
                directories[-1].mkdir()
            name = f"module{number}{chance.choice(_SUFFIXES)}" if number else "package.json"
            size = min(_LARGEST, int(chance.lognormvariate(math.log(1536), 1.75)))
            (directories[-1] / name).write_bytes(noise[:size])
        if chance.random() < 0.05:
            script = Path("..", package.relative_to(target), "package.json")
            (target / ".bin" / package.name).symlink_to(script)
        count -= files


def make_small_files(target: Path, count: int) -> list[str]:
    """Make stretches of the standard library's text, the same each time, and return their names.

    The median file has 50 lines, which is about 2 KiB.
    """
    chance = random.Random(0)
    modules = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    lines = [line for module in modules for line in module.read_bytes().splitlines(keepends=True)]
    names = [f"{name}.py" for name in _lay_out(target, count)]
    for name in names:
        length = 1 + min(500, int(chance.lognormvariate(math.log(50), 0.8)))
        start = chance.randrange(len(lines) - length)
        (target / name).write_bytes(b"".join(lines[start : start + length]))
    return names


def make_empty_files(target: Path, count: int) -> list[str]:
    """Return their names."""
    names = _lay_out(target, count)
    for name in names:
        os.mknod(f"{target}/{name}")
    return names


def _lay_out(target: Path, count: int) -> list[str]:
    """Make the directories for `count` files, and return the names of those."""
    names = []
    for number in range(count):
        directory, position = divmod(number, _PER_DIRECTORY)
        parent = f"package{directory // 100}/module{directory % 100}"
        if position == 0:
            (target / parent).mkdir(parents=True)
        names.append(f"{parent}/file{position}")
    return names
