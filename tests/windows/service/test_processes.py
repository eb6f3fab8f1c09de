import os
import subprocess
import sys

import pytest

from cowfs_windows import channel, processes


@pytest.fixture
def child():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        yield process
        process.kill()


def test_a_signature_names_one_process_while_it_lives(child):
    signed = processes.signature(child.pid)
    assert signed == processes.signature(child.pid) != processes.signature(os.getpid())
    child.communicate(b"\n")
    with pytest.raises(ProcessLookupError):
        processes.signature(child.pid)


def test_the_end_of_a_process_can_be_waited_for(child):
    with processes.ending(child.pid) as ending:
        assert not channel.wait(ending, 0)
        child.kill()
        assert channel.wait(ending, 60_000)
