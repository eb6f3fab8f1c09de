"""The disk layer on Windows: the modules of `cowfs.disk` that differ from Linux's."""
