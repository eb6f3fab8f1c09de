"""The parts of the WinFsp adapter that ask Windows itself."""

import contextlib
import ctypes
import errno
import re

import pytest

from cowfs.review.through import ThroughWorkspace
from cowfs_windows.winfsp import system


def test_windows_accepts_the_descriptor_and_only_the_user_and_the_system_get_in():
    text, made = system.descriptor(), ctypes.c_void_p()
    convert = ctypes.WinDLL("advapi32").ConvertStringSecurityDescriptorToSecurityDescriptorW
    assert convert(text, 1, ctypes.byref(made), None)
    owner = re.match(r"O:(S-1-[-\d]+)G:", text)[1]
    assert re.findall(r";;;([^)]+)\)", text) == [owner, "SY", "BA"]


def test_a_file_that_another_program_has_open_is_not_promised_for_deletion(tmp_path):
    (tmp_path / "project").mkdir()
    (file := tmp_path / "project/file").write_bytes(b"")
    opened = ThroughWorkspace(str(file.parent), str(tmp_path / "store"), create=True)
    with contextlib.closing(opened), opened.engine:
        node, _ = opened.engine.lookup(opened.engine.root, b"file")
        with open(file), pytest.raises(OSError) as caught:
            system.require_deletable(opened.engine, node)
        assert caught.value.errno == errno.EBUSY
        system.require_deletable(opened.engine, node)
