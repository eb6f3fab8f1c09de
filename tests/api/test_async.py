"""The API under trio and asyncio."""

import asyncio
import inspect
import os
import threading

import anyio
import pytest

import cowfs
from cowfs import aio
from cowfs.api.reviews import Reviews

LINGERING = ["sh", "-c", "sleep 600 & echo $!; wait"]


@pytest.fixture(params=["trio", "asyncio"])
def run(request, project):
    def run(script):
        async def main():
            async with await aio.mount(project) as view:
                await script(view)

        anyio.run(main, backend=request.param)

    return run


@pytest.mark.parametrize(
    ("blocking", "twin"),
    [
        (cowfs.View, aio.AsyncView),
        (cowfs.Process, aio.AsyncProcess),
        (cowfs.Diff, aio.AsyncDiff),
        (Reviews, aio.AsyncReviews),
    ],
)
def test_every_public_member_has_its_twin(blocking, twin):
    for name in {name for name in dir(blocking) if name[0] != "_"} - {"runner"}:
        ours, theirs = getattr(twin, name), getattr(blocking, name)
        if inspect.isfunction(theirs) and name != "lines":
            assert inspect.iscoroutinefunction(ours)
            assert inspect.unwrap(ours) is theirs


def test_tasks_share_a_view(run, project):
    async def script(view):
        await view.review.begin()
        async with anyio.create_task_group() as tasks:
            for number in range(10):
                tasks.start_soon(view.write, f"file{number}", b"%d\n" % number)
        diff = await view.diff(review=True)
        assert len(diff.changes) == 10
        assert "+7\n" in await diff.patch()
        with pytest.raises(cowfs.PathError):
            await view.read("missing")
        async with await view.spawn(["cat", "file1", "-"]) as process:
            await process.write(b"typed")
            await process.close_stdin()
            assert [line.data async for line in process.lines()] == [b"1\n", b"typed"]
        assert [each.name for each in await aio.views()] == [view.name]

    run(script)
    assert not cowfs.open(project).status().mounted


def test_a_cancelled_command_has_ended_when_the_task_goes_on(run):
    async def script(view):
        pids, shared = [], threading.Event()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(lambda: view.exec(LINGERING, on_line=pids.append, cancel=shared))
            while not pids:
                await anyio.sleep(0.01)
            tasks.cancel_scope.cancel()
        assert not os.path.exists(f"/proc/{int(pids[0].data)}")
        assert not shared.is_set()

    run(script)


def test_a_cancelled_call_that_waits_for_the_handle_never_happens(run):
    class Slow:
        began, may_end = threading.Event(), threading.Event()

        def write(self, _):
            self.began.set()
            self.may_end.wait()

    async def script(view):
        await view.write("first", b"first\n")
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(view.report, Slow())
            await anyio.to_thread.run_sync(Slow.began.wait)
            with anyio.move_on_after(0.05) as scope:
                await view.write("second", b"")
            Slow.may_end.set()
        assert scope.cancelled_caught
        assert [change.path for change in (await view.diff()).changes] == ["first"]

    run(script)


@pytest.mark.thorough
def test_reads_that_keep_being_cancelled_lose_no_line(run):
    async def script(view):
        process = await view.spawn(["sh", "-c", "for n in $(seq 20); do echo $n; sleep .01; done"])
        lines, patience = [], 0
        while len(lines) < 20:
            with anyio.move_on_after(patience := patience + 0.0005):
                lines.append((await process.read_line()).data)
                patience = 0
        assert lines == [b"%d\n" % number for number in range(1, 21)]

    run(script)


def test_a_cancelled_block_still_aborts_and_unmounts(project):
    async def main():
        async with asyncio.timeout(None) as deadline, await aio.mount(project) as view:
            await view.write("made", b"")
            process = await view.spawn(["sleep", "600"])
            deadline.reschedule(0)
            await process.wait()

    with pytest.raises(TimeoutError):
        asyncio.run(main())
    assert not (project / "made").exists()
    assert not cowfs.open(project).status().mounted
