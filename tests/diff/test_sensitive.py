"""Which changes need consent before they are published."""

import pytest

from cowfs.errors import SensitiveError
from cowfs.review import sensitive
from cowfs.review.changes import differences
from cowfs.review.conventions import ToolConventions
from cowfs.service import wire

CONFIG = b"[core]\n\tbare = false\n\tpager = less\n"
PAGER = b"[core]\npager = evil\n"


def repository(git):
    return {f"{git}/HEAD": b"ref: x\n", f"{git}/objects/pack/p": b"", f"{git}/config": CONFIG}


PROJECT = {
    **repository(".git"),
    **repository(".git/modules/libs/sub"),
    **repository("nested/.git"),
    ".git/hooks/pre-push": b"checks\n",
    ".git/hooks/update.sample": b"sample\n",
    "nested/.git/hooks/pre-commit": b"theirs\n",
    "libs/sub/.git": b"gitdir: ../../.git/modules/libs/sub\n",
    ".gitignore": b"node_modules/\n*.log\n",
    "cowfs.toml": b"",
    "src/deep/er/up": "../../../cowfs.toml",
    "src/top": "..",
    "src/system": "/etc",
    "tool": b"program",
}


def test_what_can_run_commands_or_reach_outside_is_sensitive(subject):
    view = subject(PROJECT)
    flagged = {
        ".git/hooks/pre-commit": b"run",
        ".git/hooks/pre-push": None,
        ".git/config": CONFIG + b"[CORE]hooksPATH=x\n",
        ".git/config.worktree": "../elsewhere",
        ".git/commondir": b"../evil\n",
        ".git/COMMIT_EDITMSG": "/etc/passwd",
        ".git/modules/libs/sub/hooks/post-checkout": b"run",
        ".git/modules/libs/sub/config": PAGER,
        "nested/.git/hooks/pre-commit": b"run",
        "libs/sub/.git": b"gitdir: ../../nested/.git\n",
        "libs/far/.git": b"gitdir: /tmp/elsewhere\n",
        "libs/linked/.git": "../../nested/.git",
        "libs/new/.git/hooks": "../../../src",
        "node_modules/x/.git/hooks/pre-commit": b"run",
        "bare/config": PAGER,
        "cowfs.toml": None,
        "absolute": "/etc/passwd",
        "neighbour": f"{view.project}-2/file",
        "back-out": f"{view.project}/../file",
        "src/climbs": "../../x",
        "chain": "src/top/..",
        "via-old-link": "src/system/passwd",
        "only-its-name-is-ignored.log": "/etc/passwd",
    }
    harmless = {
        ".git/hooks/pre-rebase.sample": b"sample",
        ".git/refs/heads/hooks/config": b"0\n",
        ".git/refs/heads/config": b"0\n",
        "nested/.git/config": CONFIG + b'[remote "origin"]\n\turl = ../x\n',
        "libs/other/.git": b"gitdir: ../../.git/modules/libs/other\n",
        "bare/HEAD": b"ref: x\n",
        "bare/objects/x": b"",
        "src/hooks/use.js": b"react",
        "src/config": PAGER,
        "src/inside": "../tool",
        "absolute-inside": f"{view.project}/src/../tool",
        "dangling": "no/such/../thing",
        "loop": "loop",
        "node_modules/.bin/node": "/usr/bin/node",
        "venv/.gitignore": b"# made by a tool\n*\n",
        "venv/bin/python": "/usr/bin/python3",
    }
    view.put(harmless)
    assert view.sensitive() == {}
    view.put(flagged)
    reasons = view.sensitive()
    assert reasons.keys() == flagged.keys()
    assert reasons[".git/config"] == "git config that can run commands: core.hookspath"
    assert reasons["absolute"].endswith("out of the project, to /etc/passwd")


def test_setuid_and_setgid_count_on_files_and_only_when_new(subject):
    view = subject({"a": b"", "b": b"", "old": b"", "edited": b"", "d/x": b""})
    view.bench.close()
    for name in ("old", "edited"):
        (view.project / name).chmod(0o4755)
    view.reopen()
    do = view.do
    for path, mode in (("a", 0o4755), ("b", 0o2755), ("d", 0o2755)):
        do("chmod", path, mode)
    do("rename", "old", "moved")
    do("write", "edited", 0, b"x")
    do("chmod", "edited", 0o4755)
    assert view.sensitive() == {
        "a": "a setuid file",
        "b": "a setgid file",
        "edited": "a setuid file",
    }


def test_a_new_rule_hides_links_only_in_new_directories(subject):
    view = subject({"src/x": b"", "lib/x": b"", "doc/x": b""})
    view.do("rename", "doc", "moved")
    view.put({".gitignore": b"src/\nbuild/\nmoved/\n", "lib/.gitignore": b"*\n"})
    view.put({f"{name}/link": "/etc" for name in ("src", "lib", "build", "moved")})
    assert view.sensitive().keys() == {"src/link", "lib/link", "moved/link"}


def test_a_rename_counts_for_what_it_makes_of_a_directorys_contents(subject):
    view = subject({**PROJECT, "node_modules/out": "/etc", "scripts/pre-commit": b"run"})
    view.do("rename", "nested", "libs/nested")
    view.do("rename", "src/system", "system")
    assert view.sensitive() == {}
    view.do("rename", "src/deep", "deep")
    view.do("rename", "node_modules", "vendor")
    view.do("rename", "scripts", ".git/modules/libs/sub/hooks")
    carried = {b"deep/er/up", b"vendor/out", b".git/modules/libs/sub/hooks/pre-commit"}
    engine = view.view.engine
    with engine:
        trees = engine.compare(engine.timeline.baseline)
        for open_renamed in (False, True):
            found = differences(trees, ToolConventions(), open_renamed=open_renamed)
            assert sensitive.find(trees, found, str(view.project)).keys() == carried
    assert view.sensitive()["deep"].startswith("brings deep/er/up, a symlink that leads out")


def test_a_hook_is_one_wherever_the_repository_takes_it_from(subject):
    config = b"[core]\nhooksPath = .githooks\n[include]\npath = ../team.ini\n"
    view = subject({**PROJECT, ".git/config": config, ".git/hooks/commit-msg": "../../tool"})
    view.put({".githooks/pre-commit": b"run", "tool": b"run", "team.ini": PAGER, "x.ini": PAGER})
    assert view.sensitive().keys() == {".githooks/pre-commit", "tool", "team.ini"}


def test_the_settings_count_also_behind_a_link(subject):
    view = subject({"cowfs.toml": "etc/settings"})
    view.put({"etc/settings": b'mode = "through"\n'})
    assert view.sensitive() == {"etc/settings": "changes the settings of cowfs"}


def test_enabling_a_sample_or_completing_a_bare_repository_is_sensitive(subject):
    view = subject({**PROJECT, "half/config": PAGER, "half/objects/x": b""})
    view.do("rename", ".git/hooks/update.sample", ".git/hooks/update")
    view.do("chmod", "nested/.git/hooks/pre-commit", 0o755)
    view.do("utime", ".git/hooks/pre-push", 1)
    view.put({"half/HEAD": b"ref: x\n"})
    assert view.sensitive().keys() == {
        ".git/hooks/update",
        "nested/.git/hooks/pre-commit",
        "half/HEAD",
    }


def test_everyday_git_is_not_sensitive(workspace, view):
    script = """
        git init -q; git remote add origin https://example.org/x; git config user.name A
        git config user.email a@example.org; git add .; git commit -qm one; git switch -qc config
        git clone -q . nested; git -c protocol.file.allow=always submodule -q add "$PWD/nested" sub
    """
    workspace.sh(view.path, script)
    with view.handle() as handle:
        changes = handle.diff().changes
    assert ".git/modules/sub/config" in {change.path for change in changes}
    assert [change for change in changes if change.sensitive] == []


def test_the_refusal_keeps_its_reasons_across_the_control_socket():
    error = wire.decode_error(wire.encode_error(sensitive.refusal({b"a\xff": "a git hook"})))
    with pytest.raises(SensitiveError, match="1 change is sensitive"):
        raise error
    assert (error.exit_code, error.reasons) == (3, {"a\udcff": "a git hook"})
