"""Histories that hypothesis draws, by default the same few each time.

COWFS_TEST_HISTORIES=1000 makes a campaign of new ones. COWFS_TEST_SHRINK=1 shortens a failing
history before it is shown, which takes minutes.
"""

import os
from collections import Counter

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.model.settling import SettlingMachine
from tests.model.subjects import Mounted, Unmounted

CAMPAIGN = int(os.environ.get("COWFS_TEST_HISTORIES", "0"))
SHRINK = bool(os.environ.get("COWFS_TEST_SHRINK"))
QUICK = {Unmounted: 8, Mounted: 3}


@pytest.mark.timeout(180 + 30 * CAMPAIGN + 600 * SHRINK)
@pytest.mark.parametrize("subject", QUICK, ids=["unmounted", "mounted"])
def test_a_view_follows_its_model(workspace, subject, mode):
    tally = Counter()
    run_state_machine_as_test(
        lambda: SettlingMachine(workspace.root, subject, mode, tally),
        settings=settings(
            max_examples=CAMPAIGN or QUICK[subject],
            stateful_step_count=30,
            derandomize=not CAMPAIGN,
            database=None,
            deadline=None,
            phases=[Phase.generate, *[Phase.shrink] * SHRINK],
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        ),
    )
    print(dict(tally))
    assert tally["operations"] and tally["outside edits that may clash"]
