"""The API for trio and asyncio. Each method is made from its blocking twin, and has its signature.

Cancelling a task ends its command, search or wait, and withdraws a call that has not begun. Any
other call is finished first. Functions such as `on_stdout` are called in another thread.
"""

import functools
from collections.abc import AsyncIterator, Callable, Coroutine
from pathlib import Path
from types import TracebackType
from typing import Any, Concatenate, Final, Generic, ParamSpec, Self, TypeVar

from cowfs.api import views as _views
from cowfs.api.awaiting import Errand
from cowfs.api.diff import Diff
from cowfs.api.process import Process
from cowfs.api.reviews import Reviews
from cowfs.api.view import View
from cowfs.results import Change, Output

_Arguments = ParamSpec("_Arguments")
_Blocking = TypeVar("_Blocking")
_Held_co = TypeVar("_Held_co", covariant=True)
_Result = TypeVar("_Result")
_Made = TypeVar("_Made")


class _Twin(Generic[_Held_co]):
    def __init__(self, sync: _Held_co) -> None:
        self.sync: Final = sync
        """The blocking object."""


def _same(result: _Result) -> _Result:
    return result


def _function(
    function: Callable[_Arguments, _Result], make: Callable[[_Result], _Made]
) -> Callable[_Arguments, Coroutine[Any, Any, _Made]]:
    @functools.wraps(function)
    async def twin(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Made:
        def give_back(result: _Result) -> None:
            if isinstance(result, View | Process):
                result.close()
            elif isinstance(result, Output) and isinstance(arguments[0], Process):
                arguments[0]._put_back(result)

        errand = Errand(function, give_back, is_cleanup=function.__name__ in ("close", "end"))
        return make(await errand.run(*arguments, **keywords))

    return twin


def _making(
    method: Callable[Concatenate[_Blocking, _Arguments], _Result], make: Callable[[_Result], _Made]
) -> Callable[Concatenate[_Twin[_Blocking], _Arguments], Coroutine[Any, Any, _Made]]:
    function = _function(method, make)

    async def twin(
        self: _Twin[_Blocking], /, *arguments: _Arguments.args, **keywords: _Arguments.kwargs
    ) -> _Made:
        return await function(self.sync, *arguments, **keywords)

    functools.update_wrapper(twin, method)
    return twin


def _method(
    method: Callable[Concatenate[_Blocking, _Arguments], _Result],
) -> Callable[Concatenate[_Twin[_Blocking], _Arguments], Coroutine[Any, Any, _Result]]:
    return _making(method, _same)


class AsyncDiff(_Twin[Diff]):
    patch = _method(Diff.patch)
    write_patch = _method(Diff.write_patch)

    @property
    def changes(self) -> list[Change]:
        return self.sync.changes

    def __bool__(self) -> bool:
        return bool(self.sync)


class AsyncReviews(_Twin[Reviews]):
    begin = _method(Reviews.begin)
    skip = _method(Reviews.skip)
    due = _method(Reviews.due)


class AsyncProcess(_Twin[Process]):
    write = _method(Process.write)
    close_stdin = _method(Process.close_stdin)
    resize = _method(Process.resize)
    signal = _method(Process.signal)
    foreground = _method(Process.foreground)
    end = _method(Process.end)
    read = _method(Process.read)
    read_line = _method(Process.read_line)
    wait = _method(Process.wait)
    close = _method(Process.close)

    async def lines(self) -> AsyncIterator[Output]:
        while (line := await self.read_line()) is not None:
            yield line

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _view(view: View) -> "AsyncView":
    return AsyncView(view)


class AsyncView(_Twin[View]):
    locate = _method(View.locate)
    stat = _method(View.stat)
    ls = _method(View.ls)
    read = _method(View.read)
    load = _method(View.load)
    write = _method(View.write)
    edit = _method(View.edit)
    mkdir = _method(View.mkdir)
    remove = _method(View.remove)
    rename = _method(View.rename)
    find = _method(View.find)
    grep = _method(View.grep)
    exec = _method(View.exec)
    spawn = _making(View.spawn, AsyncProcess)
    status = _method(View.status)
    diff = _making(View.diff, AsyncDiff)
    report = _method(View.report)
    export_patch = _method(View.export_patch)
    export_branch = _method(View.export_branch)
    log = _method(View.log)
    checkpoint = _method(View.checkpoint)
    checkpoints = _method(View.checkpoints)
    commit = _method(View.commit)
    commit_text = _method(View.commit_text)
    abort = _method(View.abort)
    abort_text = _method(View.abort_text)
    undo = _method(View.undo)
    gc = _method(View.gc)
    update = _method(View.update)
    fork = _making(View.fork, _view)
    check = _method(View.check)
    requests = _method(View.requests)
    unmount = _method(View.unmount)
    drop = _method(View.drop)
    close = _method(View.close)

    @property
    def review(self) -> AsyncReviews:
        return AsyncReviews(self.sync.review)

    @property
    def name(self) -> str:
        return self.sync.name

    @property
    def path(self) -> Path:
        return self.sync.path

    @property
    def project(self) -> Path:
        return self.sync.project

    @property
    def warnings(self) -> list[str]:
        return self.sync.warnings

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        exception: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        await Errand(self.sync.__exit__, is_cleanup=True).run(kind, exception, traceback)


mount = _function(_views.mount, _view)
open = _function(_views.open, _view)
views = _function(_views.views, _same)
