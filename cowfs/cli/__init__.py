"""The `cowfs` command, a client of the Python API."""
