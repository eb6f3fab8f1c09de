"""The walk of LMDB's pages must never take a sound file for a damaged one."""

import os
import random

from cowfs.store.database import Database


def test_every_state_of_a_growing_and_shrinking_database_is_well_formed(tmp_path):
    chance, keys = random.Random(1), set()
    fd = os.open(tmp_path / "database", os.O_RDWR | os.O_CREAT)
    database = Database(str(tmp_path / "database"), fd, 0)
    for _ in range(int(os.environ.get("COWFS_TEST_SEEDS", "6")) * 10):
        gone = chance.sample(sorted(keys), int(len(keys) * chance.choice([0, 0.1, 0.9, 1])))
        changes = dict.fromkeys(gone)
        for _ in range(chance.choice([0, 1, 30, 1500])):
            size = chance.choice([0, 40, 40, 40, 300, 2030, 4080, 20_000])
            changes[chance.randbytes(chance.choice([9, 24, 280]))] = bytes(size)
        database.write(changes)
        keys = {key for key in keys | changes.keys() if changes.get(key, b"") is not None}
        database.verify()
        assert database.count() == len(keys)
    database.close()
    os.close(fd)
