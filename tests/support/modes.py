"""The modes in which the POSIX suite and every test that asks for `mode` or `view` run."""

MODES = ["through", "private"]

# The options of `cowfs mount`, for tests that are parametrized by `terms`.
TERMS = {"fast": ["--fast"], "strict": ["--strict"], "grouped": ["--strict", "--group-commit-ms=2"]}
