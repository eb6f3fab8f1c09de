"""What a user installs works outside the checkout. Only the long tests reach a registry."""

import shutil
import sys
import tarfile
import zipfile

import pytest

from tests.packaging.environments import Environment, run

pytestmark = pytest.mark.timeout(600)

_WHEEL = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-cache-dir"]
_NO_EXTENSION = "cowfs was installed without its C extension"


@pytest.fixture
def environment(workspace, project):
    return Environment(workspace)


def way(status):
    return status["mode"], status["provider"], status["fallback_reason"]


def assert_sources_are_packed(source_names, sdist, wheel):
    with tarfile.open(sdist) as archive:
        packed = {name.partition("/")[2] for name in archive.getnames()}
    assert {name for name in source_names if not name.startswith(".")} - packed == set()
    assert not [name for name in packed if name.endswith((".so", ".pyc"))]
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    wanted = {name for name in source_names if name.startswith("cowfs/")}
    wanted |= {name.split("/", 2)[2] for name in source_names if name.startswith("platform/")}
    assert {name for name in shipped if not name.endswith(".so")} == wanted


def test_a_wheel_of_the_sdist_is_whole_and_does_the_job(source_names, sdist, environment, tmp_path):
    offline = ["--no-build-isolation", "--no-index"]
    run(*_WHEEL, *offline, "--wheel-dir", tmp_path, sdist, CFLAGS="-O0")
    (wheel,) = tmp_path.glob("cbcowfs-*.whl")
    assert_sources_are_packed(source_names, sdist, wheel)
    environment.install("--no-deps", "--no-index", "--no-compile", wheel)
    environment.borrow_requirements()
    assert way(environment.do_the_main_job()) == ("through", "native", None)
    assert "pyfuse3 is not" in environment.cowfs("mount", "--provider=pyfuse3", code=4).stderr

    (extension,) = environment.site.glob("cowfs_linux/*.so")
    extension.unlink()
    environment.borrow_requirements("pyfuse3")
    assert _NO_EXTENSION in environment.cowfs("mount", "--provider=native", code=4).stderr
    assert way(environment.do_the_main_job()) == ("through", "pyfuse3", _NO_EXTENSION)


@pytest.mark.long
def test_a_wheel_brings_what_it_needs(sdist, environment, tmp_path):
    run(*_WHEEL, "--wheel-dir", tmp_path, sdist)
    environment.install(*tmp_path.glob("cbcowfs-*.whl"))
    assert way(environment.do_the_main_job()) == ("through", "native", None)


@pytest.mark.long
def test_an_install_from_git_does_the_job(copy_sources, workspace, environment):
    repository = copy_sources()
    workspace.sh(repository, "git init -q; git add -A; git commit -qm sources")
    environment.install(f"git+{repository.as_uri()}")
    shutil.rmtree(repository)
    assert way(environment.do_the_main_job()) == ("through", "native", None)


@pytest.mark.long
def test_an_install_without_a_compiler_does_the_job(sdist, environment, tmp_path):
    (no_programs := tmp_path / "bin").mkdir()
    environment.install("--no-cache-dir", sdist, PATH=str(no_programs), CC="cc")
    assert not list(environment.site.glob("cowfs_linux/*.so"))
    assert _NO_EXTENSION in environment.cowfs("mount", "--mode=through", code=4).stderr
    assert way(environment.do_the_main_job()) == ("copy", "none", _NO_EXTENSION)
    environment.borrow_requirements("pyfuse3")
    assert way(environment.do_the_main_job()) == ("through", "pyfuse3", _NO_EXTENSION)


@pytest.mark.long
def test_an_extension_that_does_not_compile_fails_the_build_that_requires_it(copy_sources):
    root = copy_sources()
    (root / "native/drafts.c").write_text("#error broken\n")
    build = [sys.executable, "setup.py", "-q", "build_ext", "--inplace"]
    assert "broken" in run(*build, cwd=root, code=1, REQUIRE_COWFS_EXTENSION="1")
    run(*build, cwd=root)
