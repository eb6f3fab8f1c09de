"""Changes of every kind to the `assorted` layout, for tests about what happens afterwards."""

import os
import shutil
from pathlib import Path

from tests.support.layouts import KIB, MIB
from tests.support.syscalls import patch


def upheave(root: Path) -> None:
    (root / "a").write_text("rewritten")
    (root / "draft").write_text("saved atomically")
    os.rename(root / "draft", root / "b")
    patch(root / "large", MIB + 5, b"patched")
    os.truncate(root / "large", 2 * MIB)
    patch(root / "sparse", 512 * KIB, b"filled")
    (root / "small").unlink()
    (root / "twin").unlink()
    (root / "dir/twin").write_text("the other link")
    os.removexattr(root / "tagged", "user.colour")
    (root / "readonly").chmod(0o755)
    (root / "link").unlink()
    (root / "link").symlink_to("b")
    (root / "fifo").unlink()
    (root / "empty").rmdir()
    shutil.rmtree(root / "dir/sub")
    (root / "dir/sub").mkdir()
    (root / "fresh/inner").mkdir(parents=True)
    (root / "fresh/inner/file").write_text("new")
    os.link(root / "a", root / "fresh/alias")
    os.rename(root / "other", root / "fresh/other")
    os.rename(root / "dir", root / "moved")
