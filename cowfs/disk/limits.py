"""What open descriptors and flushes cost on this system."""

import sys

if sys.platform == "win32":
    DESCRIPTORS_HINDER = True
    """While a file is open, others can neither replace it nor rename a directory above it."""
    MOST_FLUSHED_SINGLY = sys.maxsize
    """Beyond this many objects, one flush of their filesystem is quicker than one of each."""

    def most_descriptors() -> int:
        return 8192  # Fixed in the C runtime.

else:
    import resource

    DESCRIPTORS_HINDER = False
    MOST_FLUSHED_SINGLY = 64

    def most_descriptors() -> int:
        return resource.getrlimit(resource.RLIMIT_NOFILE)[0]
