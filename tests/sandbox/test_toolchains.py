import os

import pytest

from cowfs.sandbox.toolchains import readable


class Home:
    def __init__(self, path):
        self.path = path

    def files(self, *names, text=""):
        for name in names:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)

    def link(self, name, target):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).symlink_to(target)

    def shown(self, program=None, project=None, **environ):
        program, project = (name and str(self.path / name) for name in (program, project))
        paths = readable(str(self.path), environ, program, project)
        return {os.path.relpath(path, self.path) for path in paths}


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path.resolve())


def test_entries_of_path_are_shown_unless_missing_relative_or_the_systems(home, monkeypatch):
    home.files("bin/tool", "lib/private", "relative/tool")
    monkeypatch.chdir(home.path)
    assert home.shown(PATH="~/bin:~/missing:relative::/usr/bin") == {"bin"}


def test_a_broad_directory_is_never_shown(home):
    home.files(".local/share/x", ".config/x", "Downloads/x", "pyvenv.cfg", "bin/tool")
    home.link("everything", home.path)
    path = "/:/tmp:~:~/..:~/.local:~/.local/share:~/.config:~/Downloads:~/everything:~/bin"
    assert home.shown(PATH=path, VIRTUAL_ENV="~", SSL_CERT_DIR="~/.config") == {"bin"}


def test_a_link_on_path_shows_neither_a_secret_nor_a_directory(home):
    home.files(".ssh/id", "notes/diary", "notes/script")
    for name in (".ssh/id", "notes", "notes/script", "bin/loop"):
        home.link(f"bin/{os.path.basename(name)}", home.path / name)
    assert home.shown(PATH="~/bin") == {"bin", "notes/script"}


def test_a_linked_tool_brings_its_environment_and_the_python_behind_that(home):
    venv = ".local/share/pipx/venvs/tool"
    home.files(f"{venv}/pyvenv.cfg", f"{venv}/bin/tool", "py/bin/python3", "py/lib/os.py", "py/x")
    home.files(".local/lib/python3.11/site-packages/a.py", ".local/lib/other/a")
    home.link(f"{venv}/bin/python", home.path / "py/bin/python3")
    home.link(".local/bin/tool", "../share/pipx/venvs/tool/bin/tool")
    expected = {".local/bin", ".local/lib/python3.11", venv, "py/bin", "py/lib"}
    assert home.shown(PATH="~/.local/bin") == expected


def test_a_directory_reached_through_links_is_shown_at_each_of_its_names(home):
    home.files("node/22/bin/node")
    home.link("aliases/default", "../node/22")
    home.link("shells/1", home.path / "aliases/default")
    expected = {"shells/1/bin", "aliases/default/bin", "node/22/bin"}
    assert home.shown(PATH="~/shells/1/bin") == expected


def test_a_manager_shows_its_programs_but_not_its_caches_or_credentials(home):
    home.files(".cargo/bin/cargo", ".cargo/credentials.toml", ".cargo/registry/x")
    home.files(".rustup/toolchains/x", "moved/versions/x", "moved/cache/x", "data/uv/python/x")
    shown = home.shown(PATH="~/.cargo/bin", PYENV_ROOT="~/moved", XDG_DATA_HOME="~/data")
    assert shown == {".cargo/bin", ".rustup/toolchains", "moved/versions", "data/uv/python"}


def test_a_program_brings_its_packages_and_its_interpreter(home):
    home.files("app/node_modules/@a/b/cli.js", text=f"#!{home.path}/runtime/node --flag\n")
    home.files("runtime/node", "runtime/other", "app/source.js")
    shown = home.shown(program="app/node_modules/@a/b/cli.js")
    assert shown == {"app/node_modules", "runtime/node"}


def test_certificates_that_variables_name_are_shown(home):
    home.files("certs/ca.pem", "certs/client.key")
    assert home.shown(NODE_EXTRA_CA_CERTS="~/certs/ca.pem") == {"certs/ca.pem"}


def test_the_project_cannot_ask_for_anything(home):
    home.files("private/one", "private/two", "work/.venv/pyvenv.cfg")
    home.files("work/run", text=f"#!{home.path}/private/one\n")
    home.link("work/.venv/bin/python", home.path / "private/two")
    home.link("bin/run", home.path / "work/run")
    asked = {"program": "work/run", "PATH": "~/work/.venv/bin:~/bin", "VIRTUAL_ENV": "~/work/.venv"}
    assert {"private/one", "private/two"} <= home.shown(**asked)
    assert home.shown(project="work", **asked) == {"bin"}
