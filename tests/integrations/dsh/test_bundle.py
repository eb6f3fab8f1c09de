"""Real dsh, with the bundle installed by `dsh plugin` and a scripted model."""

import json
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.manual import pages
from tests.support import node
from tests.support.snapshot import assert_same, snapshot

pytestmark = node.PATIENT

HERE = Path(__file__).parent
INSTALLING, SETTLING = (b.code for b in pages.blocks("sh") if b.page.startswith("integrations/dsh"))


class Dsh:
    def __init__(self, project, env):
        self._project, self.env = project, env
        self._profile = Path(env["HOME"], ".dsh/profiles/headless")
        self.said = ""
        for plugin in HERE.glob("*.mjs"):
            shutil.copy(plugin, self._profile)

    def patch(self, *entries):
        (self._profile / "cordis.patch.yml").write_text(json.dumps(entries))

    def task(self, *calls, **options):
        """What each call gave the model; a failure begins with `Error`."""
        words = ["--profile", "headless", "--patch", HERE / "offline.yml", "the task"]
        results = json.loads(self.run(*words, SCRIPT=json.dumps(calls), **options) or "[]")
        return ["".join(part["text"] for part in result["content"]) for result in results]

    def run(self, *arguments, code=0, **variables):
        done = subprocess.run(
            ["dsh", *arguments],
            cwd=self._project,
            env=self.env | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == code, done.stdout + done.stderr
        self.said = done.stderr
        return done.stdout


@pytest.fixture
def dsh(workspace, project, tmp_path_factory):
    env = node.environment(workspace, tmp_path_factory)
    workspace.sh(node.clone("dsh", workspace.root / "clone"), INSTALLING, env)
    return Dsh(project, env)


def bash(command):
    return "bash", {"command": command, "description": "a command"}


def test_tools_work_in_a_view_that_the_next_run_finds(dsh, workspace, project, cowfs):
    before = snapshot(project)
    app = str(project / "src/app.py")
    results = dsh.task(
        ("write", {"file_path": "relative.txt", "content": "needle\n"}),
        ("read", {"file_path": app}),
        ("edit", {"file_path": app, "old_string": "app", "new_string": "APP"}),
        bash(f"cat relative.txt {app} | tee {project}/shell.txt"),
        ("grep", {"pattern": "needle"}),
    )
    assert results[3] == "needle\nAPP\n", results
    assert "relative.txt" in results[4] and "shell.txt" in results[4]
    assert "3 pending in view dsh" in dsh.said
    assert_same(before, snapshot(project))

    cowfs("unmount")
    assert "APP" in dsh.task(("read", {"file_path": "shell.txt"}))[0]
    assert "+APP" in workspace.sh(project, SETTLING, dsh.env)
    assert (project / "shell.txt").read_text() == "needle\nAPP\n"


@pytest.mark.long
def test_the_providers_keep_dshs_contract(dsh, project, cowfs):
    before = snapshot(project)
    dsh.patch(
        {"id": "cowfs", "config": {"view": "named"}},
        {"insert": [{"id": "contract", "name": "./contract.mjs"}]},
    )
    dsh.task(SERVICE_PASSWORD="made-up")
    assert "the contract holds" in dsh.said
    changes = cowfs.json("--view", "named", "diff")["changes"]
    assert {each["path"] for each in changes} == {"made", "made/mixed.txt", "link", "tool", "size"}
    assert_same(before, snapshot(project))


@pytest.mark.long
def test_a_presets_own_file_provider_cannot_write_but_its_shell_can(dsh, project, cowfs):
    """The entries are those of dsh's preset `minimal`."""

    def entries(*names):
        return [{"id": f"own-{name}", "name": f"@deepseek-ai/dsh-{name}"} for name in names]

    own = entries("fs-local", "tool-str-replace-editor")
    group = {"id": "own", "name": "cordis:group", "group": True, "isolate": {"fs": True}}
    shell = entries("terminal", "terminal-bash", "tool-bash-persistent")
    dsh.patch(
        {"id": "tool-str-replace-editor", "disabled": True},
        {"id": "tool-bash", "disabled": True},
        {"insert": [group | {"config": own}, *shell]},
    )
    before = snapshot(project)
    readme = {"path": str(project / "README.md")}
    _, replaced, created, _, shown = dsh.task(
        ("str_replace_editor", {"command": "view", **readme}),
        ("str_replace_editor", {"command": "str_replace", "old_str": "read", **readme}),
        ("str_replace_editor", {"command": "create", "path": f"{project}/a", "file_text": "a"}),
        ("bash", {"command": "cd src; word=kept"}),
        ("bash", {"command": "echo $word | tee made"}),
    )
    assert "past the cowfs view" in replaced and "past the cowfs view" in created
    assert shown.strip() == "kept"
    assert [each["path"] for each in cowfs.json("diff")["changes"]] == ["src/made"]
    assert_same(before, snapshot(project))


@pytest.mark.long
def test_code_mode_cannot_write_past_the_view(dsh, project):
    before = snapshot(project)
    code = "(await import('node:fs')).writeFileSync('README.md', '')"
    with suppress(AssertionError):  # It may refuse to start.
        dsh.task(("run_code", {"code": code, "description": "a write"}), DSH_TOOLS_MODE="code")
    assert_same(before, snapshot(project))


@pytest.mark.long
def test_without_cowfs_dsh_does_not_start(dsh, project):
    before = snapshot(project)
    dsh.task(bash("touch a"), COWFS_PROGRAM=str(project / "absent"), code=1)
    assert "cowfs cannot be reached" in dsh.said
    assert_same(before, snapshot(project))
    dsh.run("plugin", "--profile", "headless", "remove", "cowfs-dsh")
    assert "cowfs-files" not in dsh.run("--profile", "headless", "--dump-config")
