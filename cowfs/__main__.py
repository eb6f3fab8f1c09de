"""`python -m cowfs`."""

import os
import sys
from contextlib import suppress

# -m puts the current directory first. That is the user's project, whose `json.py` is not ours to
# import, and it may be a mount that dies under us.
with suppress(OSError):
    if not sys.flags.safe_path and sys.path[0] == os.getcwd():
        del sys.path[0]

from cowfs.cli.main import main

raise SystemExit(main())
