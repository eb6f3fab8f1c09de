"""Isolation `container`: commands in an image, through podman or docker."""

from cowfs_linux.running.container.enclosure import Containers
from cowfs_linux.running.container.engine import shortcomings

__all__ = ["Containers", "shortcomings"]
