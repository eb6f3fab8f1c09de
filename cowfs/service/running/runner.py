"""One command in a view, from its checkpoint to its result."""

import os
import shlex
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress

from msgspec import Struct, convert, structs

from cowfs.errors import Error
from cowfs.results import Denial, Executed
from cowfs.sandbox.attachment import Attachment
from cowfs.sandbox.enclosure import Launch
from cowfs.sandbox.supervision import Deadlines, supervise
from cowfs.service import messages, wire
from cowfs.service.config import layers
from cowfs.service.config.setting import Layer
from cowfs.service.running import confinement, stages
from cowfs.service.running.confinement import Confinement
from cowfs.service.running.enclosing import Enclosures
from cowfs.service.running.hosting import Relay
from cowfs.service.running.variables import inherited
from cowfs.service.session import Session
from cowfs.service.system import mounts, processes

_LONGEST_LINE = 4096
_MOST_DENIALS = 200
_PLAIN = Confinement()
_UNCONFINED = (_PLAIN, Confinement(isolation="none"))


class Job(Struct, frozen=True, kw_only=True):
    """`directory` is relative to the project. In `environment`, None removes a variable."""

    argv: tuple[str, ...]
    directory: str = "."
    environment: dict[str, str | None] = {}
    confinement: Confinement = _PLAIN
    deadlines: Deadlines = Deadlines()
    lists_changes: bool = True
    argv_in_image: tuple[str, ...] = ()
    """If given, it replaces `argv` in a container."""


class Runner:
    """Thread-safe. It keeps what is costly to set up until it is closed."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._enclosures = Enclosures()
        self._plain: tuple[object, Layer] = None, {}
        """What the last unconfined command had its settings from, and those settings."""

    def run(
        self, job: Job, attachment: Attachment, warn: Callable[[str], None] = lambda _: None
    ) -> Executed:
        """`warn` hears the result's warnings before the command starts."""
        session, refused = self._session, dict[Denial, None]()

        def on_denial(denial: Denial) -> None:
            if denial not in refused and len(refused) < _MOST_DENIALS:
                refused[denial] = None
                with suppress(Error):
                    session.call(messages.Denied(f"{denial.target}: {denial.reason}"))

        with wire.os_errors_translated(), ExitStack() as stack:
            mount = self._hold_mount(stack)
            settings = self._settings(job.confinement)
            if job.argv_in_image and settings["isolation"].value == "container":
                job = structs.replace(job, argv=job.argv_in_image)
            warnings, staging = self._stage(job, settings, mount, on_denial)
            stage = stack.enter_context(staging)
            warnings += stage.warnings
            for warning in warnings:
                warn(warning)
            line = shlex.join(job.argv)[:_LONGEST_LINE]
            begun = convert(session.call(messages.BeginCommand(line)), messages.EndCommand)
            confined = settings["isolation"].value != "none"
            launch = _launch(job, stage)
            ending = supervise(
                stage.enclosure, launch, attachment, job.deadlines, Relay(), confined=confined
            )
        request = messages.EndCommand(begun.checkpoint, begun.since, job.lists_changes)
        traces = convert(session.call(request), messages.Traces)
        stdout, stderr = attachment.stdout, attachment.stderr
        missed = stage.missed((stdout.tail, stderr.tail))
        return Executed(
            exit_code=ending.exit_code,
            stdout=stdout.kept,
            stderr=stderr.kept,
            duration=ending.duration,
            timed_out=ending.cause in ("timeout", "idle"),
            truncated=stdout.truncated or stderr.truncated,
            cancelled=ending.cause == "cancel",
            signal=ending.signal,
            failure=ending.failure,
            checkpoint=begun.checkpoint,
            changes=traces.changes,
            denials=[*traces.denials, *refused, *missed, *stage.denials],
            isolation=str(settings["isolation"].value),
            directory=launch.directory,
            warnings=warnings,
        )

    def close(self) -> None:
        self._enclosures.close()

    def _hold_mount(self, stack: ExitStack) -> object:
        """A command uses a copy of the mount, so without this `unmount` would not find it busy."""
        session = self._session
        if not session.record.has_daemon:
            return session.record.mountpoint
        if (daemon := session.daemon()) is None:
            from cowfs.service import mounting

            record = session.record
            order = mounting.Order(
                project=record.project, mountpoint=None, name=record.name, in_place=False
            )
            mounted = mounting.mount(session.registry, order)
            mounted.close()
            note = f"view {record.name} was mounted for the command, and stays so"
            session.warnings += [note, *mounted.warnings]
            daemon = session.daemon()
        stack.callback(os.close, mounts.hold(session.record.mountpoint))
        return daemon, session.record.mountpoint

    def _settings(self, asked: Confinement) -> Layer:
        session = self._session
        from_file = layers.policy(session.registry, asked.policy) if asked.policy else {}
        record = session.record
        origins = record, inherited(), asked
        known_origins, settings = self._plain
        if origins != known_origins:
            base = layers.of_view(record)
            settings = confinement.settings(base, from_file, asked, record.project)
            if asked in _UNCONFINED:
                self._plain = origins, settings
        return dict(settings)

    def _stage(
        self, job: Job, settings: Layer, mount: object, on_denial: Callable[[Denial], None]
    ) -> tuple[list[str], AbstractContextManager[stages.Stage]]:
        record, asked = self._session.record, job.confinement
        place = (self._enclosures, record, self._session.registry, mount)
        plain = stages.unconfined(*place, may_bypass=asked.allow_bypass)
        if asked in _UNCONFINED and not layers.states_policy(settings):
            return [], plain
        from cowfs.service.running import confined, isolations, planning, shortfalls

        found = [*shortfalls.of_the_mount(settings, record), *shortfalls.of_limits(settings)]
        if settings["isolation"].value == "none":
            found += shortfalls.unconfined(settings, asked, record.project)
            return shortfalls.judge(found, settings), plain
        isolations.require(isolation := str(settings["isolation"].value))
        root = record.mountpoint if isolation == "seatbelt" else record.project
        directory = os.path.normpath(os.path.join(root, job.directory))
        plan = planning.plan(settings, asked, record.project, directory, os.environ)
        found += shortfalls.confined(settings, asked, plan.policy, record.project)
        warnings = shortfalls.judge(found, settings)
        return warnings, confined.stage(*place, plan, job.argv[0], on_denial)


def _launch(job: Job, stage: stages.Stage) -> Launch:
    directory = os.path.normpath(os.path.join(stage.root, job.directory))
    environment = stage.environment | {"PWD": directory}
    for name, value in job.environment.items():
        if value is None:
            environment.pop(name, None)
        else:
            environment[name] = value
    return Launch(
        argv=job.argv,
        directory=directory,
        environment=environment,
        streams=(0, 1, 2),
        umask=processes.umask(),
    )
