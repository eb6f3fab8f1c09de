import os
import subprocess

import pytest

from cowfs.sandbox.toolchains import home_files


def git(*arguments, home, cwd=None):
    environ = {"HOME": str(home), "PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(["git", *arguments], env=environ, cwd=cwd or home, capture_output=True)
    return done.stdout


def settings(home, project=None, **environ):
    """What git makes of the file that is given."""
    files = home_files(str(home), environ, project and str(project))
    (home / "given").write_bytes(files.get(".gitconfig", b""))
    listing = git("config", "--file", "given", "--list", "--null", home=os.devnull, cwd=home)
    return dict(entry.split(b"\n", 1) for entry in listing.split(b"\0") if entry)


def test_an_empty_home_gives_nothing(tmp_path):
    assert home_files(str(tmp_path), {}) == {}


def test_identity_is_kept_exactly_and_programs_and_credentials_are_not(tmp_path):
    name = b' A "B" \\n #;\t\xff\n[core]\npager = x '
    git("config", "--global", "user.name", name, home=tmp_path)
    with open(tmp_path / ".gitconfig", "a") as file:
        file.write("[pull]\nrebase\n[credential]\nhelper = store\n[alias]\nx = !x\n")
        file.write('[url "https://word@example/"]\ninsteadOf = x\n[commit]\ngpgsign = true\n')
    assert settings(tmp_path) == {b"user.name": name, b"pull.rebase": b"true"}


def test_both_global_files_and_their_includes_count_in_gits_order(tmp_path):
    (tmp_path / "xdg/git").mkdir(parents=True)
    (tmp_path / "xdg/git/config").write_text("[user]\nname = first\nemail = first\n")
    (tmp_path / ".gitconfig").write_text("[include]\npath = more\npath = missing\n")
    (tmp_path / "more").write_text("[user]\nname = last\n[include]\npath = ~/more\n")
    found = settings(tmp_path, XDG_CONFIG_HOME=str(tmp_path / "xdg"))
    assert found == {b"user.name": b"last", b"user.email": b"first"}


@pytest.mark.parametrize(
    "condition",
    [
        *("gitdir:~/work/", "gitdir:~/wor/", "gitdir:~/work", "gitdir:work/", "gitdir:./work/"),
        *("gitdir:~/WORK/", "gitdir/i:~/WORK/", "gitdir:~/*/.git", "gitdir:~/**/a?p/.git"),
    ],
)
def test_a_conditional_include_is_decided_as_git_decides_it(tmp_path, condition):
    home, project = tmp_path.resolve(), tmp_path.resolve() / "work/app"
    (home / "job").write_text("[user]\nemail = job\n")
    (home / ".gitconfig").write_text(
        f'[user]\nemail = own\n[includeIf "{condition}"]\npath = job\n'
    )
    git("init", project, home=home)
    expected = git("config", "user.email", home=home, cwd=project).strip()
    assert settings(home, project) == {b"user.email": expected}


def test_the_global_ignore_file_is_given_where_git_looks_by_default(tmp_path):
    (tmp_path / ".gitconfig").write_text("[core]\nexcludesFile = ~/ignored\n")
    (tmp_path / "ignored").write_text("*.swp\n")
    assert home_files(str(tmp_path), {}) == {".config/git/ignore": b"*.swp\n"}
