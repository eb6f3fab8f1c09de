"""`cowfs exec` and `cowfs run` in a container of podman's, over a real view."""

import json
import os
import socket
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from cowfs import UnavailableError
from tests.support import leftovers
from tests.support.containers import IMAGE
from tests.support.unprivileged import CHECKOUT
from tests.support.waiting import comes_true

pytestmark = pytest.mark.unsampled
with_image = pytest.mark.usefixtures("image", "workspace_podman")

GREETER = b"""
#include <arpa/inet.h>
#include <stdlib.h>
#include <unistd.h>
int main(int count, char **words) {
    struct sockaddr_in address = {AF_INET, htons(atoi(words[1])), {htonl(INADDR_LOOPBACK)}};
    int door = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(door, (void *)&address, sizeof address) || listen(door, 1)) return 1;
    for (write(1, "ready\\n", 6);;) write(accept(door, 0, 0), "hello", 5);
}
"""


@pytest.fixture
def server():
    """The port of a server that answers every GET with 204."""

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        yield http.server_port
        http.shutdown()


def attempts(**scripts):
    """A script that prints the name of each of `scripts` that succeeds."""
    return "\n".join(f"({text}) >&2 && echo {name}" for name, text in scripts.items()) + "\nexit 7"


@with_image
def test_each_rule_stops_the_forbidden_act_and_not_its_twin(workspace, project, cowfs, server):
    root = workspace.root
    for name in ("readable/f", "writable/f", "other/f", "home/.ssh/id", "home/notes"):
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text("content\n")
    toolchains = {"JAVA_HOME": "/usr/lib/jvm", "GOROOT": f"{root}/readable", "NVM_DIR": "/x"}
    proxy = 'exec 3<>"/dev/tcp/127.0.0.1/${http_proxy##*:}"'
    get = proxy + "; printf 'GET http://127.0.0.1:%s/ HTTP/1.1\\r\\nHost: x\\r\\n\\r\\n' {} >&3"
    status = '; read -r _ status _ <&3; [ "$status" = {} ]'
    with socket.create_server(("127.0.0.1", 0)) as unlisted:
        allowed = {
            "view": f'[ "$PWD" = {project} ] && cat README.md && echo new >made',
            "read": f"cat {root}/readable/f",
            "write": f"echo changed >{root}/writable/f",
            "home": "cat ~/notes",
            "variable": '[ "$GRANTED_TOKEN $KEPT" = "given image" ]',
            "toolchain": f'[ "$JAVA_HOME $GOROOT $NVM_DIR" = "/from/image {root}/readable /x" ]',
            "listed": get.replace("{}", str(server)) + status.format(204),
            "told": get.replace("{}", str(unlisted.getsockname()[1])) + status.format(403),
        }
        forbidden = {
            "unshown": f"cat {root}/other/f",
            "read_only": f"echo changed >{root}/readable/f",
            "image": ": >/bin/new",
            "secret": "cat ~/.ssh/id",
            "store": f"ls {workspace.state_dir}/views",
            "token": '[ "$OTHER_TOKEN" ]',
            "direct": f": <>/dev/tcp/127.0.0.1/{server}",
        }
        done = cowfs(
            *(
                "run",
                "--commit",
                "--image",
                IMAGE,
                "--allow-env=GRANTED_TOKEN",
                "--allow-env=NVM_*",
            ),
            *("--allow-read", root / "readable", "--allow-read", root / "home"),
            *("--allow-write", root / "writable", "--allow-host", f"127.0.0.1:{server}"),
            *("--", "sh", "-c", attempts(**allowed, **forbidden)),
            env={"GRANTED_TOKEN": "given", "OTHER_TOKEN": "withheld", **toolchains},
            code=7,
        )
    assert done.stdout.split() == list(allowed), done.stderr
    assert (project / "made").stat().st_uid == os.geteuid()
    assert (root / "writable/f").read_text() == "changed\n"


@with_image
def test_published_port_serves_until_run_is_killed_which_loses_and_leaves_nothing(
    workspace, project, cowfs, podman
):
    subprocess.run(["cc", "-xc", "-o", project / "greet", "-"], input=GREETER, check=True)
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        published, private = (each.getsockname() for each in (one, two))
    script = f"echo new >made; set -m; ./greet {published[1]} & ./greet {private[1]} & wait"
    options = ("--name", "killed", "--image", IMAGE, "--publish", str(published[1]))
    argv = cowfs.argv("run", *options, "--", "sh", "-c", script)
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with subprocess.Popen(argv, cwd=project, env=cowfs.env, **streams) as process:
        try:
            assert [process.stdout.readline() for _ in range(2)] == [b"ready\n"] * 2
            with socket.create_connection(published) as connection:
                assert connection.recv(9) == b"hello"
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection(private)
            assert podman.containers()
        finally:
            process.kill()
    assert comes_true(lambda: not podman.containers())
    podman.restart()
    assert comes_true(lambda: not leftovers.processes_of(workspace.root))
    assert not leftovers.mounts_under(workspace.root)
    assert [each["path"] for each in cowfs.json("diff", "--view", "killed")["changes"]] == ["made"]


@pytest.mark.long
@with_image
def test_a_shell_is_the_images_when_settings_ask_for_a_container(project, cowfs):
    (project / "cowfs.toml").write_text(f'isolation = "container"\ncontainer.image = "{IMAGE}"')
    result = json.loads(cowfs("shell", "--json", env={"SHELL": "/no/such/shell"}).stdout)
    assert (result["isolation"], result["exit_code"]) == ("container", 0)


@pytest.mark.unprivileged
@pytest.mark.modes("through")
@with_image
def test_rootless_podman_neither_misses_the_view_nor_ignores_a_limit_quietly(view, podman):
    def write(**limits):
        with view.handle() as handle:
            return handle.exec(["sh", "-c", "echo new >made"], image=IMAGE, **limits)

    if subprocess.check_output(["findmnt", "-no", "PROPAGATION", "/"]).startswith(b"private"):
        view.unmount()
        podman.containers()
        view.mount()
        with pytest.raises(UnavailableError, match="podman does not see the view"):
            write()
        podman.restart()
    if not os.path.exists("/sys/fs/cgroup/cgroup.controllers"):
        with pytest.raises(UnavailableError, match="rootless podman ignores limits"):
            write(pids=50)
    assert view.changes() == {}
    assert write(pids=50, unenforced="warn").exit_code == 0
    assert view.changes() == {"made": "added"}
    assert (view.path / "made").stat().st_uid == os.geteuid()


@pytest.mark.long
@with_image
def test_later_commands_reuse_the_container_and_see_an_abort(view, podman):
    with view.handle() as handle:
        sh = partial(handle.exec, image=IMAGE, memory="64M", unenforced="warn")
        assert sh(["sh", "-c", "echo kept >/tmp/f; echo new >made; export LEFT=1"]).exit_code == 0
        handle.abort()
        assert sh(["sh", "-c", "cat /tmp/f; echo $LEFT; ls"]).stdout == b"kept\n\nREADME.md\nsrc\n"
        assert sh(["cat"], stdin=b"\0\xff" * 99_999).stdout == b"\0\xff" * 99_999
        assert sh(["sleep", "600"], timeout=0.1).exit_code == 124
        assert [sh([name]).exit_code for name in ("./README.md", "absent")] == [126, 127]
        assert len(podman.containers()) == 1
    assert not podman.containers()


@pytest.mark.long
@with_image
def test_open_network_is_the_machines(project, cowfs, server):
    script = f": <>/dev/tcp/127.0.0.1/{server}"
    cowfs("run", "--abort", "--image", IMAGE, "--network", "allow", "--", "sh", "-c", script)


@pytest.mark.root
def test_ordinary_user_has_containers_too(tmp_path, pytestconfig):
    become = ["unshare", "--mount", sys.executable, "-m", "tests.support.unprivileged", tmp_path]
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", f"--basetemp={tmp_path}/tmp"]
    tests = [__file__, "-k", "rootless"]
    if pytestconfig.option.long:
        tests = ["--long", "tests/sandbox", "-k", "test_container_"]
    done = subprocess.run(
        [*become, sys.executable, "-m", "pytest", *options, *tests],
        cwd=CHECKOUT,
        env={k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
