from dataclasses import replace

import pytest

from tests.manual import pages

pytestmark = pytest.mark.usefixtures("workspace_podman")

HIDING_FUSE = ["sh", "-c", 'mount --bind /dev/null /dev/fuse && exec "$@"', "sh"]


def here(report):
    return [way["name"].split()[1] for way in report["ways"] if way["ok"]]


def test_doctor_lists_every_way_and_says_what_the_manual_says_has_been_run(cowfs):
    report = cowfs.json("doctor")
    assert here(report) == ["native", "pyfuse3", "refuse", "copy", "git"]
    assert [each["system"] for each in report["platforms"]] == ["linux", "macos", "windows"]
    for each in report["platforms"]:
        assert f"| {each['run']} | {each['not_run']} |" in pages.text("docs/platforms.md")


@pytest.mark.root
def test_trial_mount_does_not_fall_back_to_a_copy(cowfs):
    report = replace(cowfs, wrapper=("unshare", "--mount", *HIDING_FUSE)).json("doctor")
    [mounting] = [check for check in report["checks"] if check["name"] == "mounting"]
    assert not mounting["ok"]
    assert "--mode copy" in mounting["detail"]
    assert here(report) == ["copy", "git"]
