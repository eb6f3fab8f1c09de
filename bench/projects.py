"""Material for real work that needs no download: wheels, a C program and a test suite."""

import base64
import hashlib
import sysconfig
import zipfile
from pathlib import Path

from bench.measurement import Setup

_PACKAGES = ("json", "asyncio", "email", "encodings", "importlib", "logging", "http", "xml")
_FUNCTIONS = 12
_MAKEFILE = """\
CFLAGS = -O1 -MMD
program: $(patsubst %.c,%.o,$(wildcard *.c))
\t$(CC) -o $@ $^
"""
_C_FUNCTION = """
unsigned long {name}(unsigned long seed) {{
    char text[32];
    for (int round = 0; round < {rounds}; round++) {{
        snprintf(text, sizeof text, "%lu", seed);
        seed = seed * 31 + strlen(text) + strtoul(text + 1, NULL, 10);
    }}
    return seed;
}}
"""
_TEST = """\
import ast
import json
import pathlib
import tempfile
import unittest

import {module}


class Test(unittest.TestCase):
    def test_the_source_survives_a_round_trip(self):
        tree = ast.parse(pathlib.Path({module}.__file__).read_text())
        self.assertEqual(ast.dump(ast.parse(ast.unparse(tree))), ast.dump(tree))

    def test_the_names_can_be_saved(self):
        with tempfile.TemporaryDirectory(dir=".") as directory:
            saved = pathlib.Path(directory, "names.json")
            saved.write_text(json.dumps(dir({module})))
            self.assertEqual(json.loads(saved.read_text()), dir({module}))
"""
_TESTED = ("textwrap", "shlex", "string", "fnmatch", "glob", "heapq", "bisect", "colorsys", "copy")


def make(template: Path, inputs: Path, setup: Setup) -> None:
    library = Path(sysconfig.get_path("stdlib"))
    for package in _PACKAGES[: setup.size(quick=1, usual=len(_PACKAGES))]:
        _make_wheel(library / package, inputs)
    _make_program(template / "program", setup.size(quick=2, usual=24))
    _make_suite(template / "suite", library, setup.size(quick=2, usual=27))


def _make_wheel(package: Path, directory: Path) -> None:
    name = f"copied_{package.name}"
    files = {
        f"{name}/{path.relative_to(package)}": path.read_bytes()
        for path in sorted(package.rglob("*.py"))
    }
    about = f"{name}-1.0.dist-info"
    files[f"{about}/METADATA"] = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n".encode()
    files[f"{about}/WHEEL"] = b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    record = [f"{path},sha256={_digest(data)},{len(data)}\n" for path, data in files.items()]
    files[f"{about}/RECORD"] = "".join([*record, f"{about}/RECORD,,\n"]).encode()
    wheel = directory / f"{name}-1.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, data in files.items():
            archive.writestr(path, data)


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")


def _make_program(directory: Path, units: int) -> None:
    directory.mkdir()
    (directory / "Makefile").write_text(_MAKEFILE)
    system = "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n"
    includes, calls = system, ""
    for unit in range(units):
        names = [f"step_{unit}_{number}" for number in range(_FUNCTIONS)]
        header = "".join(f"unsigned long {name}(unsigned long seed);\n" for name in names)
        bodies = "".join(_C_FUNCTION.format(name=n, rounds=3 + i) for i, n in enumerate(names))
        include = f'#include "unit{unit}.h"\n'
        (directory / f"unit{unit}.h").write_text(header)
        (directory / f"unit{unit}.c").write_text(system + include + bodies)
        includes += include
        calls += "".join(f"    seed = {name}(seed);\n" for name in names)
    main = f'int main(void) {{\n    unsigned long seed = 1;\n{calls}    printf("%lu\\n", seed);\n}}'
    (directory / "main.c").write_text(f"{includes}\n{main}\n")


def _make_suite(directory: Path, library: Path, modules: int) -> None:
    directory.mkdir()
    for number in range(modules):
        original = _TESTED[number % len(_TESTED)]
        module = f"{original}{number}"
        (directory / f"{module}.py").write_bytes((library / f"{original}.py").read_bytes())
        (directory / f"test_{module}.py").write_text(_TEST.format(module=module))
