"""A daemon's process, as `launch` starts it."""

import gc
import os
import sys

# So that a long-lived caller is left with no child to reap. It is cheapest before the imports.
if hasattr(os, "fork") and os.fork():
    os._exit(0)
# Importing makes many objects and no garbage. `main` turns the collector on again.
gc.disable()

from cowfs.service.startup import main  # noqa: E402

raise SystemExit(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
