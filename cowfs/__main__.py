"""`python -m cowfs`."""

import os
import sys

# -m puts the current directory first. That is the user's project, whose `json.py` is not ours to
# import, and it may be a mount that dies under us.
try:
    if not sys.flags.safe_path and sys.path[0] == os.getcwd():
        del sys.path[0]
except OSError:
    pass

from cowfs.cli.entry import run

raise SystemExit(run())
