"""A commit-biased copy-on-write filesystem: mount a project, work in it, then commit or abort."""

__version__ = "0.1.0"
