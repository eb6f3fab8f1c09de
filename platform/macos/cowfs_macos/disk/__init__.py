"""The disk layer on macOS: the modules of `cowfs.disk` that differ from Linux's."""
