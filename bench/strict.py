"""What strict durability costs against fast, including the checkpoint that syncs the work."""

import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import cowfs
from bench.measurement import Measurement, Setup, timed, verify
from bench.sites import Flavour, dropping

_WRITERS = 8
_WORKLOADS = {
    "new directory of {} files": "mkdir new; cp -r [0-9] new",
    "append to {} old files": "for f in */*; do echo x >>$f; done",
    f"the same by {_WRITERS} writers": (
        "for d in *; do (for f in $d/*; do echo x >>$f; done) & done; wait"
    ),
}


def measure(setup: Setup) -> Iterator[Measurement]:
    each = max(1, setup.size(quick=20, usual=1000) // _WRITERS)
    for mode, patiences in (("through", (0, 1)), ("private", (0,))):
        if f"{mode}-strict" not in setup.contenders:
            continue
        with ExitStack() as stack:
            views = {}
            for patience in (None, *patiences):
                project = _make_project(setup.scratch / f"{mode}-{patience}", each)
                durability = "fast" if patience is None else "strict"
                flavour = Flavour(mode, durability, group_commit_ms=patience)
                views[patience] = stack.enter_context(dropping(flavour.mount(project)))
            for name, script in _WORKLOADS.items():
                samples: dict[int | None, list[float]] = {patience: [] for patience in views}
                for _ in range(setup.runs):
                    for patience, view in views.items():
                        samples[patience].append(timed(_work, view, script))
                        verify(len(view.diff().changes) >= each * _WRITERS, "every file changed")
                        view.abort(everything=True)
                for patience in patiences:
                    contender = f"{mode}, grouped for {patience} ms" if patience else mode
                    title = f"strict against fast: {name.format(each * _WRITERS)}"
                    yield Measurement(
                        title,
                        contender,
                        "seconds",
                        samples[patience],
                        samples[None],
                        against="fast",
                    )


def _make_project(project: Path, each: int) -> Path:
    for writer in range(_WRITERS):
        (project / str(writer)).mkdir(parents=True)
        for number in range(each):
            (project / str(writer) / str(number)).write_text("line\n" * 400)
    return project


def _work(view: cowfs.View, script: str) -> None:
    subprocess.run(["sh", "-ec", script], cwd=view.path, check=True)
    view.checkpoint()
