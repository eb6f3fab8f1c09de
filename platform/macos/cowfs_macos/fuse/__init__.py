"""The adapter for macFUSE, through refuse or mfusepy. It also mounts on Linux's libfuse 2."""
