import pytest

from tests.support.disks import Disk


@pytest.fixture(params=["ext4", "xfs"])
def filesystem(request):
    return request.param


@pytest.fixture
def disk(tmp_path, filesystem):
    disk = Disk(tmp_path, filesystem)
    yield disk
    disk.close()
