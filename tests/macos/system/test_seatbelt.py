"""The profile that a command gets, as a model of Seatbelt reads it. Nothing here is confined.

For each rule, the forbidden act is denied and its allowed twin is not.
"""

import os
import socket
from pathlib import Path

import pytest

import cowfs
from cowfs_macos.running import seatbelt
from tests.macos.sbpl import Profile

READ, WRITE, MOVE = "file-read-data", "file-write-data", "file-write-unlink"
RECORDER = """#!/bin/sh
: >{0}
while [ "$1" != -- ]; do printf '%s\\0' "$1" >>{0}; shift; done
shift
exec "$@"
"""


@pytest.fixture
def confine(view, tmp_path, monkeypatch):
    """Runs a script with a program in the place of sandbox-exec that notes its options."""
    program, notes = tmp_path / "sandbox-exec", tmp_path / "options"
    program.write_text(RECORDER.format(notes))
    program.chmod(0o700)
    monkeypatch.setattr(seatbelt, "PROGRAM", str(program))

    def run(script="", *, policy=None, **grants):
        if policy is not None:
            (tmp_path / "policy.toml").write_text(policy)
            grants["policy"] = tmp_path / "policy.toml"
        grants = grants if "profile" in grants else {"isolation": "seatbelt", **grants}
        run.done = view.exec(["sh", "-ec", script], **grants)
        run.lines = run.done.stdout.decode().splitlines()
        flag, text, *options = notes.read_text().split("\0")[:-1]
        assert flag == "-p"
        return Profile(text, dict(each.removeprefix("-D").split("=", 1) for each in options))

    return run


def rights(profile, path):
    return "r" * profile.allows(READ, path) + "w" * profile.allows(WRITE, path)


def make(*paths):
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{path.name}\n")


def test_only_the_view_and_a_private_directory_can_be_written(confine, view, home):
    profile = confine("pwd; echo $TMPDIR; echo $HOME")
    directory, *private = confine.lines
    assert directory == str(view.path)
    assert [rights(profile, f"{each}/new") for each in confine.lines] == ["rw"] * 3
    assert not any(map(os.path.exists, private))
    assert [rights(profile, each) for each in ("/usr/bin/env", "/dev/null")] == ["r", "rw"]
    for closed in (home / "notes", os.path.realpath("/tmp/other"), "/dev/ttys001", "/dev/disk0"):
        assert rights(profile, closed) == ""
    assert profile.allows("file-read-metadata", home)
    assert not profile.allows("file-read-metadata", home / "notes")


def test_no_grant_opens_the_project_the_store_or_the_control_socket(confine, view, home):
    state = home / ".local/state/cowfs"
    control = next((state / "views").iterdir()) / "control"
    for granted in (home, state, state / "views"):
        profile = confine(allow_write=[granted], network="allow")
        assert rights(profile, home / "other") == ("rw" if granted == home else "")
        assert rights(profile, view.project / "file") == rights(profile, control) == ""
        assert not profile.allows("network-outbound", control)
        assert profile.allows("network-outbound", view.path / "socket")
        assert rights(profile, view.path / "file") == "rw"


def test_nothing_above_a_closed_path_can_be_moved(confine, view, home):
    make(home / "a/b/secret")
    profile = confine(allow_write=[home], policy='filesystem.deny_read = ["~/a/b/secret"]')
    for fixed in (home / "a", home / "a/b", home / "a/b/secret", view.project, view.path):
        assert not profile.allows(MOVE, fixed)
    assert profile.allows(MOVE, home / "a/other") and profile.allows(MOVE, view.path / "file")


def test_secrets_stay_closed_below_a_grant_until_granted_themselves(confine, home):
    key, chain, plain = home / ".ssh/key", home / "Library/Keychains/login", home / "Library/plain"
    make(key, chain, plain)
    profile = confine(allow_read=[home])
    assert [rights(profile, each) for each in (key, chain, plain)] == ["", "", "r"]
    assert rights(confine(allow_read=[home, key.parent]), key) == "r"


def test_deny_write_wins_over_a_grant(confine, home):
    make(home / "out/kept/file")
    profile = confine(allow_write=[home / "out"], policy='filesystem.deny_write = ["~/out/kept"]')
    assert [rights(profile, home / "out" / name) for name in ("new", "kept/file")] == ["rw", "r"]


def test_a_granted_path_is_found_in_the_private_home_and_stays_text(confine, home):
    name = 'odd")) (allow default) ; \\ = é'
    make(home / name / "file")
    profile = confine('cat "$HOME"/odd*/file', allow_read=[home / name])
    assert confine.lines == ["file"]
    assert (rights(profile, home / name / "file"), rights(profile, home / "odd")) == ("r", "")
    assert "odd" not in profile.text and str(home) not in profile.text


def test_a_profile_implies_seatbelt_and_a_renewed_login_comes_back(confine, home):
    login = home / ".claude/.credentials.json"
    make(login)
    login.write_text('{"accessToken": "old"}')
    renew = """cd ~/.claude; grep -q old .credentials.json; touch made
        echo '{"accessToken": "new"}' >.credentials.json"""
    profile = confine(renew, profile=["claude"])
    assert (confine.done.isolation, confine.done.exit_code) == ("seatbelt", 0)
    assert rights(profile, login) == ""
    assert "new" in login.read_text() and not (login.parent / "made").exists()


def test_the_proxy_is_the_only_way_out_unless_the_network_is_open(confine):
    def reaches(profile, address):
        return profile.allows("network-outbound", remote=address)

    def resolves(profile):
        return profile.allows("network-outbound", "/private/var/run/mDNSResponder")

    for grants in ({}, {"allow_host": ["example.org"]}):
        profile = confine("echo $https_proxy", **grants)
        port = int(confine.lines[0].rpartition(":")[2])
        assert reaches(profile, f"localhost:{port}")
        assert not reaches(profile, f"localhost:{port + 1}")
        assert not reaches(profile, f"example.org:{port}") and not resolves(profile)
        assert not profile.allows("network-bind", local="localhost:3000")
        assert profile.allows("mach-lookup", global_name="com.apple.trustd.agent") == bool(grants)
    profile = confine(network="allow")
    assert reaches(profile, "example.org:443") and resolves(profile)


def test_only_a_published_port_can_be_served(confine):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        profile = confine(publish=[port])
    assert profile.allows("network-inbound", local=f"localhost:{port}")
    assert not profile.allows("network-inbound", local=f"localhost:{port + 1}")


def test_other_processes_and_the_services_that_would_act_for_it_are_out_of_reach(confine):
    profile = confine()
    for operation in ("signal", "process-info-pidinfo"):
        assert profile.allows(operation, target="same-sandbox")
        assert not profile.allows(operation, target="others")
    assert profile.allows("sysctl-read", sysctl_name="hw.ncpu")
    assert not profile.allows("sysctl-read", sysctl_name="kern.procargs2")
    for service in ("SecurityServer", "coreservices.launchservicesd", "pasteboard.1"):
        assert not profile.allows("mach-lookup", global_name=f"com.apple.{service}")


def test_a_refusal_in_the_output_is_listed_with_its_remedy(confine, home):
    make(home / "notes")
    confine(f"for p in {home}/notes /usr/new; do echo $p: Operation not permitted; done")
    remedies = [each.remedy for each in confine.done.denials if each.kind != "env"]
    assert remedies == [f"--allow-read {home}/notes", "--allow-write /usr"]


def test_a_rule_or_a_sandbox_that_cannot_be_had_stops_the_command(confine, view):
    with pytest.raises(cowfs.UnavailableError, match="seatbelt cannot enforce"):
        confine("touch made", memory="1G")
    Path(seatbelt.PROGRAM).write_text("#!/bin/sh\necho 'sandbox_apply: refused' >&2; exit 71\n")
    with pytest.raises(cowfs.UnavailableError, match="sandbox_apply: refused"):
        confine("touch made")
    assert not (view.path / "made").exists()
