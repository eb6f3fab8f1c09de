"""What the verbs print, into a pipe and on a terminal."""

import os
import pty
import signal
import subprocess
from contextlib import suppress

import pytest

from cowfs.cli.console import escape
from tests.support.leftovers import mounts_under

STATUS_FIELDS = {
    *("name", "project", "mountpoint", "mounted", "pid", "requested_mode", "mode", "provider"),
    *("visibility", "durability", "rollback_guarantee", "fallback_reason", "tainted"),
    *("tainted_paths", "pending_changes", "checkpoints", "review", "store_bytes"),
}
VISIBILITY = {"through": "immediate", "private": "on-commit"}


def on_terminal(cli, *arguments, **env):
    primary, secondary = pty.openpty()
    environment = {**cli.env, "TERM": "xterm", "NO_COLOR": "", "COWFS_PAGER": "", **env}
    with subprocess.Popen(
        cli.argv(*arguments), cwd=cli.cwd, env=environment, stdout=secondary, stderr=secondary
    ):
        os.close(secondary)
        output = b""
        with suppress(OSError):  # EIO is how a terminal ends.
            while piece := os.read(primary, 65536):
                output += piece
    os.close(primary)
    return output.decode().replace("\r\n", "\n")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("naïve 文件", "naïve 文件"),
        ("a\nb\x1b[2J\x7f", r"a\nb\x1b[2J\x7f"),
        ("\x9b\u202e", r"\u009b\u202e"),
        (os.fsdecode(b"\xff"), r"\xff"),
    ],
)
def test_only_controls_and_stray_bytes_are_escaped(text, shown):
    assert escape(text) == shown


def test_status_has_the_same_fields_mounted_or_not(view, mode):
    mounted = view.status()
    view.cowfs("unmount")
    assert STATUS_FIELDS <= mounted.keys() == view.status().keys()
    assert (mounted["requested_mode"], mounted["visibility"]) == (mode, VISIBILITY[mode])
    (listed,) = view.cowfs.json("list")["views"]
    assert (listed["mode"], listed["visibility"]) == (mode, VISIBILITY[mode])


def test_a_session_reads_as_expected(view, mode):
    def said(*arguments):
        return view.cowfs(*arguments).stdout

    assert said("commit") == "nothing to commit\n"
    assert said("abort") == "nothing to rewind since the baseline\n"
    assert said("review", "skip") == "no review is open\n"
    (view.path / "new").write_text("new\n")
    (view.path / "README.md").unlink()
    assert said("diff", "--stat") == (
        "deleted  README.md | 1 -\n"
        "added    new       | 1 +\n"
        "2 changes: 1 added, 1 deleted; 1 insertion(+), 1 deletion(-)\n"
    )
    number = view.cowfs.json("checkpoint", "good")["id"]
    assert said("checkpoint", "--list").split()[-1] == "good"
    (view.path / "src/app.py").write_text("changed\n")
    rest = f" 1 change to checkpoint {number} (good)\n  modified src/app.py\n"
    assert said("abort", "--to", "good", "--dry-run") == "would rewind" + rest
    assert said("abort", "--to", "good") == "rewound" + rest
    assert said("review", "begin", "--label", "fix").startswith('open review: task "fix"')
    assert "pending      2 changes\n" in said("status")
    assert said("commit", "-m", "done").startswith("committed ")
    assert said("log", "--entries", "-n", "1").split()[-2:] == ["commit", "done"]
    assert said("check") == "the store is sound\n"
    assert said("list").split()[6:10] == ["default", mode, "mounted", VISIBILITY[mode]]


@pytest.mark.modes("through")
def test_refusal_names_its_paths_and_the_next_step(view):
    (view.path / "README.md").write_text("inside")
    (view.project / "README.md").write_text("outside edit")
    error, path, hint = view.cowfs("abort", code=3).stderr.splitlines()
    assert (error[:7], path) == ("error: ", "  README.md")
    assert hint.startswith("hint: ") and "--keep-outside" in hint


def test_piped_diff_is_a_patch_that_git_applies(workspace, view):
    (view.path / "src/app.py").write_bytes(b"\x1b[2J caf\xe9\r\n")
    workspace.sh(workspace.root, " ".join(map(str, view.cowfs.argv("diff"))) + " > changes.patch")
    view.cowfs("abort")
    workspace.sh(view.project, "git init -q; git apply ../changes.patch")
    assert (view.project / "src/app.py").read_bytes() == b"\x1b[2J caf\xe9\r\n"


def test_diff_paths_are_relative_to_the_directory(view, cowfs):
    for name in ("README.md", "src/app.py", "src/-dash"):
        (view.path / name).write_text("changed\n")

    def listed(*paths, cwd):
        return [change["path"] for change in cowfs.json("diff", *paths, cwd=cwd)["changes"]]

    assert listed("app.py", cwd=view.path / "src") == ["src/app.py"]
    assert listed("../README.md", cwd=view.project / "src") == ["README.md"]
    assert listed("--", "-dash", cwd=view.path / "src") == ["src/-dash"]
    assert len(listed(".", cwd=view.path)) == 3
    cowfs("diff", "--exit-code", code=1)
    cowfs("diff", "--exit-code", "src/lib.py")


def test_ignored_paths_are_counted_and_shown_on_request(workspace, project):
    workspace.sh(project, "git init -q; echo '*.o' > .gitignore")
    view = workspace.mount()
    (view.path / "main.o").write_text("object\n")
    for options in ([], ["--stat"]):
        done = view.cowfs("diff", *options)
        assert done.stdout.splitlines()[0].endswith(" ./  +1 ignored file: main.o")
        assert len(done.stdout.splitlines()) == 1 and "1 change in .git or ignored" in done.stderr
        assert "main.o" in view.cowfs("diff", "--all", *options).stdout


def test_no_control_character_reaches_a_terminal(view):
    (view.path / "title\x1b]0;x\x07").write_text("clear\x1b[2J\n")
    view.cowfs("checkpoint")
    for arguments in (["diff"], ["diff", "--stat"], ["log"], ["--json", "diff"], ["abort"]):
        output = on_terminal(view.cowfs, *arguments, NO_COLOR="1")
        assert "title" in output
        assert not {"\x1b", "\x07"} & set(output), arguments


def test_diff_is_coloured_on_a_terminal(view):
    (view.path / "README.md").write_text("++ new\n")
    output = on_terminal(view.cowfs, "diff")
    assert "\x1b[31m-readme\x1b[0m\n\x1b[32m+++ new\x1b[0m\n" in output


@pytest.mark.parametrize("verb", ["diff", "status"])
def test_closed_pipe_ends_a_command_quietly(view, verb):
    (view.path / "long").write_text("line\n" * 100_000)
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        view.cowfs.argv(verb), env=view.cowfs.env, stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_interrupt_ends_a_command_with_one_line(view):
    (view.path / "long").write_text("line\n" * 100_000)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(view.cowfs.argv("diff"), env=view.cowfs.env, **pipes) as process:
        process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=60)[1]
        assert (said, process.returncode) == (b"interrupted: nothing was changed\n", 130)


@pytest.mark.usefixtures("workspace_podman")
@pytest.mark.parametrize("verb", ["demo", "doctor"])
def test_scratch_mount_works_and_is_cleaned_up(workspace, cowfs, verb):
    scratch = workspace.root / "scratch"
    scratch.mkdir()
    output = cowfs(verb, env={"TMPDIR": str(scratch)}).stdout
    assert {"demo": "rewound ", "doctor": "a trial mount worked"}[verb] in output
    assert (mounts_under(workspace.root), list(scratch.iterdir())) == ([], [])
    assert not workspace.state_dir.exists()
