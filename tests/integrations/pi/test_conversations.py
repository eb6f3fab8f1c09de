"""Each conversation has a view of its own."""

import pytest

from tests.integrations.pi.driver import bash, write
from tests.support import node

pytestmark = node.PATIENT


@pytest.mark.long
def test_a_resumed_conversation_has_its_view_and_its_mode(start, cowfs):
    pi = start()
    pi.slash("mode tool")
    pi.task(write("a.txt"), answers=["Skip"])
    name = pi.status()["name"]
    pi.quit()
    assert [(v["name"], v["mounted"]) for v in cowfs.json("list")["views"]] == [(name, False)]

    pi = start("--continue")
    assert "1 change pending" in pi.told
    assert pi.status()["name"] == name
    assert "tool" in pi.slash("mode")
    pi.task(bash("mv a.txt b.txt"), answers=["Abort"])
    assert pi.pending() == set()
    pi.quit()
    assert "b.txt" in start("--continue").slash("undo")


@pytest.mark.long
def test_a_view_that_another_pi_has_dropped_is_made_again(start):
    pi = start()
    pi.task(bash("true"))
    start("--continue").quit()
    pi.task(write("a.txt"), answers=["Skip"])
    assert pi.pending() == {"a.txt"}


@pytest.mark.long
def test_a_typed_command_updates_the_footer(start):
    pi = start()
    pi.request("bash", command="touch typed")
    assert pi.footer.endswith(": 1 pending")


@pytest.mark.long
@pytest.mark.parametrize("kind", ["private", "copy"])
def test_a_new_conversation_starts_afresh_and_a_clone_from_its_parent(start, cowfs, kind):
    pi = start(COWFS_MODE=kind)
    pi.task(write("parent.txt"), answers=["Skip"])
    parent = pi.request("get_state")["sessionFile"]
    pi.request("clone")
    pi.task(write("child.txt"), answers=["Skip"])
    assert pi.pending() == {"parent.txt", "child.txt"}
    pi.request("new_session")
    assert pi.pending() == set()
    pi.request("switch_session", sessionPath=parent)
    assert pi.pending() == {"parent.txt"}
    assert len(cowfs.json("list")["views"]) == 2


@pytest.mark.long
def test_a_settled_through_view_makes_way_for_the_next(start, project):
    pi = start(COWFS_MODE="through")
    pi.task(write("first"), answers=["Commit"])
    pi.request("new_session")
    pi.task(write("second"), answers=["Abort"])
    assert (project / "first").exists() and not (project / "second").exists()


@pytest.mark.long
@pytest.mark.root
def test_without_fuse_the_person_is_told_of_the_copy(start, project):
    program = project.parent / "cowfs-without-fuse"
    hiding = 'mount -o bind,nodev /dev/fuse /dev/fuse && exec cowfs "$@"'
    program.write_text(f"#!/bin/sh\nexec unshare --mount sh -c '{hiding}' sh \"$@\"\n")
    program.chmod(0o755)
    pi = start(COWFS_PROGRAM=str(program))
    told, status = pi.told, pi.status()
    assert status["mode"] == "copy"
    assert told.count(status["fallback_reason"]) == 1
    pi.task(write(project / "a"), bash(f"cp a {project}/b"), answers=["Skip"])
    assert pi.pending() == {"a", "b"}
    assert not (project / "b").exists()
    pi.quit()

    pi = start("--continue", COWFS_PROGRAM=str(program))
    assert pi.told.count(status["fallback_reason"]) == 1
    pi.slash("commit")
    assert (project / "b").read_text() == "new\n"
