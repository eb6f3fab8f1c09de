"""The real Seatbelt, which only macOS has."""

import socket


def succeeds(view, script, **grants):
    return view.exec(["sh", "-ec", script], isolation="seatbelt", **grants).exit_code == 0


def test_the_view_is_open_and_the_project_and_the_store_are_not(view, home):
    assert succeeds(view, "echo new >file; touch $TMPDIR/made ~/made")
    assert not succeeds(view, f"cat {view.project}/file", allow_write=[home])
    assert not succeeds(view, f"ls {home}/.local/state/cowfs/views", allow_write=[home])
    assert not (home / "made").exists()


def test_another_file_is_closed_until_it_is_granted(view, home):
    (notes := home / "notes").touch()
    assert not succeeds(view, f"cat {notes}")
    assert succeeds(view, f"cat {notes}", allow_read=[notes])
    assert not succeeds(view, f"echo >{notes}", allow_read=[notes])
    assert succeeds(view, f"echo >{notes}", allow_write=[notes])


def test_a_server_is_out_of_reach_until_the_network_is_open(view):
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f"nc -z 127.0.0.1 {server.getsockname()[1]}"
        assert not succeeds(view, script)
        assert succeeds(view, script, network="allow")
