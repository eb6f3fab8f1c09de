"""cowfs itself, called by an unconfined command, to which the project's path shows a view."""

import os

from cowfs.errors import BusyError
from cowfs.service.locations import holds

VARIABLE = "COWFS_INSIDE"
"""Holds that path."""


def refuse_if_covered(project: str) -> None:
    covered = os.environ.get(VARIABLE)
    if covered and holds(covered, project):
        raise BusyError(
            f"this needs the real {covered}, and in `cowfs shell`, `run` or `exec` "
            "that path shows the view",
            hint="do it after `exit`, or from another terminal",
        )
