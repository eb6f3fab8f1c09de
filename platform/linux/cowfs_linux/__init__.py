"""What cowfs needs of Linux: the FUSE adapter, the watchers and the enclosures of commands."""
