"""What the options of every command mean: the directory, the view and the state directory."""

import os
import stat
from argparse import Namespace

import cowfs
from cowfs.cli.console import Console
from cowfs.errors import UsageError
from cowfs.service.locations import holds, resolve, working_directory


class Context:
    """-C changes how paths are read, not the process's directory, which may be a dead mount."""

    def __init__(self, console: Console, options: Namespace) -> None:
        self.console = console
        self.view_name: str | None = options.view
        self.directory = working_directory()
        self._free_stuck_daemons(options)
        for directory in options.directories or ():
            self.directory = self.resolve(directory)
        self.state_dir = None if options.state_dir is None else self.resolve(options.state_dir)
        self._moved = bool(options.directories)
        self._view: cowfs.View | None = None

    def resolve(self, path: str) -> str:
        return resolve(path, self.directory)

    def view(self) -> "cowfs.View":
        if self._view is None:
            view = cowfs.open(self.directory, name=self.view_name, state_dir=self.state_dir)
            self._check_directory(view)
            self._view = view
        return self._view

    def adopt(self, view: "cowfs.View") -> "cowfs.View":
        self._view = view
        return view

    def path_in_view(self, path: str) -> str:
        """A PATH argument: relative to the directory if that is in the view, else to its root."""
        view = self.view()
        for root in (str(view.path), str(view.project)):
            if path and self.directory and holds(root, self.directory):
                return os.path.join(self.directory, path)
        return path

    def options_for(self, view: "cowfs.View") -> list[str]:
        """What a later command needs to find this view, from where the user is."""
        directory = ["-C", str(view.project)] if self._moved else []
        state = ["--state-dir", self.state_dir] if self.state_dir else []
        return [*directory, *state, "--view", view.name]

    def close(self) -> None:
        if self._view is not None:
            self._view.close()
            for warning in self._view.warnings:
                self.console.warn(warning)

    def _free_stuck_daemons(self, options: Namespace) -> None:
        """Resolving a path in the mount of one would hang."""
        from cowfs.service import stuck
        from cowfs.service.registry import Registry

        state_dir = options.state_dir
        if state_dir:
            state_dir = os.path.join(self.directory or "", *options.directories or (), state_dir)
        stuck.free_all(Registry(state_dir))

    def _check_directory(self, view: "cowfs.View") -> None:
        """A mistyped -C must not act on a view, but a project that is gone can still be named."""
        if not self._moved or self.directory in (None, str(view.project), str(view.path)):
            return
        try:
            wrong = not stat.S_ISDIR(os.stat(str(self.directory)).st_mode)
        except (FileNotFoundError, NotADirectoryError):
            wrong = True
        except OSError:
            wrong = False
        if wrong:
            raise UsageError(f"{self.directory} is not a directory")
