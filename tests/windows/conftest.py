"""Tests for Windows Python: `pytest tests/windows` on Windows, `./check --wine` on Linux."""

import sys

collect_ignore_glob = [] if sys.platform == "win32" else ["*"]
