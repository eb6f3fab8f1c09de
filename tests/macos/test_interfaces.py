"""Each system's modules have the functions of Linux's. They are read, as not all import here."""

import ast
import re

import pytest

from cowfs.disk import PER_SYSTEM
from tests.support.unprivileged import CHECKOUT

OF_THE_SERVICE = ("channel", "mounts", "processes", "statefiles")
OTHERS = ("macos", "windows")


def source(module):
    package = module.partition(".")[0]
    home = CHECKOUT / "platform" / package[6:] if package != "cowfs" else CHECKOUT
    return (home / f"{module.replace('.', '/')}.py").read_text()


def shape(node):
    if isinstance(node, ast.ClassDef):
        methods = (each for each in node.body if isinstance(each, ast.FunctionDef))
        return {each.name: shape(each) for each in methods if not each.name.startswith("_")}
    given = node.args
    names = ([each.arg for each in group] for group in (given.args, given.kwonlyargs))
    return (*names, len(given.defaults), [each is None for each in given.kw_defaults])


def interface(module):
    """The shape of each public function and class, and None for any other name."""
    found = {}
    for node in ast.parse(source(module)).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            found[node.name] = shape(node)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for target in getattr(node, "targets", None) or [node.target]:
                found |= {each.id: None for each in ast.walk(target) if isinstance(each, ast.Name)}
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("cowfs"):
            for each in (each for each in node.names if each.asname == each.name):
                found[each.name] = interface(node.module)[each.name]
    return {name: value for name, value in found.items() if not name.startswith("_")}


def differences(wanted, found):
    return {name for name in wanted if found.get(name, "missing") != wanted[name]}


@pytest.mark.parametrize("system", OTHERS)
def test_the_disk_layer_has_all_that_linuxs_has(system):
    for name in PER_SYSTEM:
        found = interface(f"cowfs_{system}.disk.{name}")
        assert differences(interface(f"cowfs.disk.{name}"), found) == set(), name


@pytest.mark.parametrize("system", OTHERS)
def test_the_service_finds_all_that_it_uses(system):
    texts = (path.read_text() for path in (CHECKOUT / "cowfs").rglob("*.py"))
    users = "".join(text for text in texts if "cowfs.service.system import" in text)
    for name in OF_THE_SERVICE:
        linux = interface(f"cowfs_linux.{name}")
        used = {each: linux[each] for each in linux if re.search(rf"\b{name}\.{each}\b", users)}
        assert used
        assert differences(used, interface(f"cowfs_{system}.{name}")) == set(), name


@pytest.mark.parametrize("system", OTHERS)
def test_a_keeper_has_the_methods_of_an_enclosure(system):
    wanted = interface("cowfs.sandbox.enclosure")["Enclosure"]
    del wanted["usable"]  # It may be a plain attribute.
    assert differences(wanted, interface(f"cowfs_{system}.running.keeper")["Keeper"]) == set()
