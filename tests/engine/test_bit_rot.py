"""A bit flips, or a file is cut short, anywhere in a closed store.

Either that is reported by the file's name and the project stays as it is, or it hit nothing that
matters and the verb gives the right result.
"""

import collections
import os
import random

import pytest

from cowfs.disk.removal import remove_tree
from cowfs.errors import DamagedStoreError, StoreFormatError
from tests.engine.acts import plain_tree
from tests.engine.conftest import Bench, PrivateBench
from tests.engine.faults import killed_at
from tests.engine.test_interruptions import WORK

FLIPS = int(os.environ.get("COWFS_TEST_FLIPS", "40"))
FIRST = int(os.environ.get("COWFS_TEST_FIRST_FLIP", "0"))


def harm(path, chance):
    """As a disk does it, with no change of mtime."""
    status, content = path.stat(), bytearray(path.read_bytes())
    if chance.random() < 0.15:
        os.truncate(path, chance.randrange(len(content)))
    else:
        used = [index for index in range(0, len(content), 8) if any(content[index : index + 8])]
        heads = [index for index in used if index % 4096 < 64] or used
        offset = min(
            chance.choice(chance.choice([used, heads])) + chance.randrange(8), len(content) - 1
        )
        with open(path, "r+b") as file:
            file.seek(offset)
            file.write(bytes([content[offset] ^ 1 << chance.randrange(8)]))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def one_round(top, mode, chance):
    bench = (Bench if mode == "through" else PrivateBench)(top / "project", top / "store")
    baseline = plain_tree(bench.project)
    for operation in WORK:
        bench.do(*operation)
    for index in range(40):  # So that LMDB has branch pages.
        bench.do("create", f"c/{index}")
    changed = bench.do("tree")
    bench.close()
    if chance.random() < 0.3:  # So that the tail has records.
        killed_at(0, lambda: (bench.open(), bench.do("create", "last"), bench.do("unlink", "last")))
    files = [
        path
        for place in ("store", "commons")
        for path in sorted((top / place).rglob("*"))
        if path.is_file() and ".git" not in path.parts and path.stat().st_nlink == 1
    ]
    victim = chance.choice([path for path in files if any(path.read_bytes())])
    harm(victim, chance)
    before = {path: entry[2] for path, entry in plain_tree(bench.project).items()}
    try:
        bench.open()
        problems = bench.view.check()
        bench.abort(force=True) if mode == "through" else bench.commit()
    except (DamagedStoreError, StoreFormatError) as error:
        assert str(victim) in error.message
        assert {path: entry[2] for path, entry in plain_tree(bench.project).items()} == before
        return "refused"
    finally:
        bench.close()
    assert plain_tree(bench.project) == (baseline if mode == "through" else changed)
    assert {problem.file for problem in problems} <= {str(victim)}
    return "reported" if problems else "harmless"


@pytest.mark.timeout(180 + FLIPS)
def test_damage_is_reported_by_name_and_never_reaches_the_project(tmp_path, mode):
    outcomes = collections.Counter()
    for seed in range(FIRST, FIRST + FLIPS):
        remove_tree(str(tmp_path / "round"))
        try:
            outcomes[one_round(tmp_path / "round", mode, random.Random(seed))] += 1
        except Exception as error:
            error.add_note(f"COWFS_TEST_FIRST_FLIP={seed}")
            raise
    print(dict(outcomes))
    assert outcomes["refused"] > FLIPS // 4
