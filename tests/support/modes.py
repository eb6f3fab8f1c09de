"""The modes in which the POSIX suite and every test that asks for `mode` or `view` run."""

import pytest

MODES = ["through", "private"]

# The options of `cowfs mount`, for tests that are parametrized by `terms`.
TERMS = {"fast": ["--fast"], "strict": ["--strict"], "grouped": ["--strict", "--group-commit-ms=2"]}


def usually(mode: str) -> pytest.MarkDecorator:
    """Run a test in this mode, and with --long in all."""
    others = (pytest.param(other, marks=pytest.mark.long) for other in MODES if other != mode)
    return pytest.mark.modes(mode, *others)
