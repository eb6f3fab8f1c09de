"""The modes in which the POSIX suite and every test that asks for `mode` or `view` run."""

MODES = ["through", "private"]
