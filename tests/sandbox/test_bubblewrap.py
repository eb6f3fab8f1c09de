"""For each rule, the forbidden act fails and its allowed twin succeeds."""

import http.server
import os
import socket
import subprocess
import sys
import threading
import urllib.request
from functools import partial

import pytest

import cowfs
from cowfs.posix.commands import interpreter
from tests.support.unprivileged import CHECKOUT


@pytest.fixture
def sh(handle):
    def run(script, **grants):
        return handle.exec(["sh", "-ec", script], **{"isolation": "bubblewrap", **grants})

    return run


@pytest.fixture
def home(site):
    return site.root / "home"


@pytest.fixture
def policy(tmp_path):
    def write(text):
        (tmp_path / "policy.toml").write_text(text)
        return tmp_path / "policy.toml"

    return write


@pytest.fixture(scope="module")
def server():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"served")

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as made:
        threading.Thread(target=partial(made.serve_forever, 0.02), daemon=True).start()
        yield f"127.0.0.1:{made.server_port}"
        made.shutdown()


def remedies(result):
    return [denial.remedy for denial in result.denials if denial.kind != "env"]


def test_the_system_is_read_only(sh):
    assert sh("cat /etc/passwd; touch here").exit_code == 0
    result = sh("awk '$2 == \"/etc\" { print $4 }' /proc/mounts; touch /made-by-a-test")
    assert result.stdout.startswith(b"ro,")
    assert b"Read-only file system" in result.stderr


def test_other_files_are_hidden_until_read_or_write_is_granted(sh, tmp_path):
    file = tmp_path / "file"
    file.write_text("mine")
    hidden = sh(f"cat {file}")
    assert (hidden.exit_code, remedies(hidden)) == (1, [f"--allow-read {file}"])
    shown = sh(f"cat {file}; echo theirs >{file}", allow_read=tmp_path)
    assert (shown.stdout, remedies(shown)) == (b"mine", [f"--allow-write {file}"])
    assert file.read_text() == "mine"
    assert sh(f"printf theirs >{file}", allow_write=tmp_path).exit_code == 0
    assert file.read_text() == "theirs"


def test_scratch_space_is_private(sh, home):
    name = f"cowfs-test-{os.urandom(6).hex()}"
    paths = [f"{place}/{name}" for place in ("/tmp", "/var/tmp", "/dev/shm", home)]
    assert sh("".join(f"touch {path};" for path in paths)).exit_code == 0
    assert not any(map(os.path.exists, paths))


def test_processes_are_private(sh):
    probe = f"kill -0 {os.getpid()}"
    assert sh(probe, isolation="none").exit_code == 0
    assert sh(probe).exit_code != 0
    assert sh("kill -9 1; sleep 0.1; cat /proc/1/environ").stderr.endswith(b"Permission denied\n")


def test_a_command_cannot_settle_for_itself(sh, handle, site):
    commit = f"touch made; {sys.executable} -m cowfs --state-dir {site.state_dir} commit"
    wide = {"allow_read": [CHECKOUT, sys.prefix], "allow_write": [site.root, site.state_dir]}
    refused = sh(commit, **wide)
    assert b"cannot use" in refused.stderr
    assert sh(f"ls {site.state_dir}/views", **wide).exit_code != 0
    assert sh(f"ls {handle.path}/src", **wide).exit_code != 0
    assert sh(f"umount {handle.project}", **wide).exit_code != 0
    assert not (handle.project / "made").exists()
    assert sh(commit, isolation="none").exit_code == 0
    (handle.project / "made").unlink()


def test_a_grant_of_the_very_state_directory_does_not_open_it(sh, site):
    for grant in ("allow_read", "allow_write"):
        assert sh(f"ls {site.state_dir}/views", **{grant: [site.state_dir]}).exit_code != 0
    assert sh(f"ls {site.state_dir}/views", isolation="none").exit_code == 0


@pytest.mark.root
def test_a_bind_mount_is_no_way_to_the_real_project(site, tmp_path):
    alias = tmp_path / "alias"
    alias.mkdir()
    script = f"touch {alias}/home/allowed; touch {alias}/project/escaped; ls {alias}/state/views"
    command = site.cowfs.argv("exec", "--isolation=bubblewrap", "--allow-write", alias)
    bind = f'mount --bind {site.root} {alias} && "$@"'
    done = subprocess.run(
        ["unshare", "-m", "sh", "-c", bind, "-", *command, "sh", "-c", script],
        cwd=site.project,
        env=site.env,
        capture_output=True,
    )
    assert (site.root / "home/allowed").exists(), done.stderr
    assert not (site.project / "escaped").exists()
    assert done.stdout == b""


def test_secret_paths_stay_closed_below_a_grant(sh, home):
    for name in (".ssh/id", ".config/gh/hosts.yml", "notes", ".netrc"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(name)
    tried = sh("cd; cat notes .ssh/id .netrc .config/gh/hosts.yml", allow_write=home)
    assert tried.stdout == b"notes"
    assert sh("cd; mv .config moved", allow_write=home).exit_code != 0
    assert sh("cat ~/.ssh/id", allow_read=home / ".ssh").stdout == b".ssh/id"


def test_reads_are_denied_and_then_allowed(sh, policy, tmp_path):
    for name in ("data/open", "data/closed/no", "data/closed/but/yes", "data/x.pem"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{name} ")
    data = tmp_path / "data"
    rules = policy(
        f'[filesystem]\nallow_read = ["{data}", "{data}/closed/but"]\n'
        f'deny_read = ["{data}/closed", "{data}/*.pem"]'
    )
    result = sh(f"cd {data}; cat open closed/no closed/but/yes x.pem", policy=rules)
    assert result.stdout == b"data/open data/closed/but/yes "


def test_deny_write_wins_over_a_grant(sh, policy, tmp_path):
    (tmp_path / "kept/inner").mkdir(parents=True)
    rules = policy(f'[filesystem]\ndeny_write = ["{tmp_path}/kept"]')
    grants = {"policy": rules, "allow_write": [tmp_path, tmp_path / "kept/inner"]}
    sh(f"cd {tmp_path}; touch free kept/no kept/inner/no", **grants)
    assert [path.name for path in tmp_path.rglob("*") if path.name in ("free", "no")] == ["free"]
    grants["policy"] = policy(f'[filesystem]\ndeny_write = ["{tmp_path}/future"]')
    with pytest.raises(cowfs.UnavailableError, match="only what exists"):
        sh("true", **grants)


def test_a_link_that_a_command_made_widens_no_grant(sh, tmp_path):
    for name in ("open/cache", "closed"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "closed/secret").write_text("secret")
    grants = {"allow_write": [tmp_path / "open", tmp_path / "open/cache/sub"]}
    (tmp_path / "open/cache/sub").symlink_to(tmp_path / "closed")
    assert sh(f"cat {tmp_path}/open/cache/sub/secret", **grants).stdout == b""
    assert (
        sh(f"cat {tmp_path}/open/cache/sub/secret", allow_read=tmp_path / "open/cache/sub").stdout
        == b"secret"
    )


def test_a_unix_socket_is_out_of_reach_until_granted(sh, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    connect = (
        f"cd {tmp_path}; {interpreter()} -Sc 'import _socket as s; s.socket(1).connect(\"s\")'"
    )
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("s")
        listener.listen()
        assert sh(connect).exit_code != 0
        assert sh(connect, allow_read=tmp_path).exit_code == 0


def test_the_environment_is_an_allow_list(sh, monkeypatch):
    for name in ("MY_API_KEY", "SSH_AUTH_SOCK", "UNKNOWN"):
        monkeypatch.setenv(name, "value")
    ask = "cat /proc/*/environ 2>/dev/null | tr '\\0' '\\n' | grep =value | sort -u"
    closed = sh(ask)
    assert closed.stdout == b""
    assert (
        cowfs.Denial("env", "MY_API_KEY", "it looks secret", "--allow-env MY_API_KEY")
        in closed.denials
    )
    assert sh(ask, allow_env=["MY_API_KEY", "UNK*"]).stdout == b"MY_API_KEY=value\nUNKNOWN=value\n"


def test_git_knows_the_user(sh):
    made = sh("git init -q; git add -A; git commit -qm first; git log --format='%an <%ae>'")
    assert made.stdout == b"Test <test@example.org>\n"


def test_the_network_is_closed_until_a_host_is_allowed(sh, handle, server):
    by_proxy = f"curl -sf --noproxy '' http://{server}/"
    direct = f"curl -sf --noproxy '*' http://{server}/"
    denied = sh(by_proxy)
    assert (denied.stdout, len(remedies(denied))) == (b"", 1)
    assert [e.detail for e in handle.log() if e.op == "denied"][-1].startswith(f"network: {server}")
    assert sh(by_proxy, allow_host=remedies(denied)[0].split()[1]).stdout == b"served"
    assert sh(direct, allow_host=server).exit_code == 7  # The proxy is the only way out.
    assert sh(direct).exit_code == 7
    assert sh(direct, network="allow").stdout == b"served"


def test_a_denied_host_wins_even_over_an_open_network(sh, policy, server):
    fetch = f"curl -sf --noproxy '' http://{server}/ || curl -sf --noproxy '*' http://{server}/"
    rules = '[network]\nmode = "allow"\ndeny = ["{}"]'
    assert sh(fetch, policy=policy(rules.format(server)), allow_host=server).stdout == b""
    assert sh(fetch, policy=policy(rules.format("example.org"))).stdout == b"served"


@pytest.mark.parametrize("published", [False, True])
def test_a_server_is_reached_only_if_published(handle, published):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    done, fetched = threading.Event(), []

    def fetch(_):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            fetched.append(opener.open(f"http://127.0.0.1:{port}/README.md").read())
        except OSError:
            fetched.append(None)
        done.set()

    serve = [interpreter(), "-um", "http.server", "-b", "127.0.0.1", str(port)]
    ports = [port] * published
    handle.exec(serve, isolation="bubblewrap", publish=ports, on_stdout=fetch, cancel=done)
    assert fetched[0] == (b"readme\n" if published else None)


@pytest.mark.parametrize(
    "text",
    [
        '[network]\nmode = "deny"',
        '[filesystem]\ndeny_read = ["~/.ssh"]',
        'isolation = "bubblewrap"\n[filesystem]\ndeny_write = ["src"]',
    ],
)
def test_a_rule_that_cannot_be_enforced_stops_the_command(handle, policy, text):
    with pytest.raises(cowfs.UnavailableError):
        handle.exec(["touch", "ran"], policy=policy(text))
    assert not handle.diff()
    result = handle.exec(["touch", "ran"], policy=policy(text), unenforced="warn")
    assert (len(result.warnings), len(result.changes)) == (1, 1)


def test_without_bubblewrap_nothing_runs(handle, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(cowfs.UnavailableError, match="bwrap"):
        handle.exec(["/bin/touch", "ran"], isolation="bubblewrap", unenforced="warn")
    assert not handle.diff()
