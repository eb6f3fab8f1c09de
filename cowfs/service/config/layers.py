"""Flags over variables over the project's file over the user's over the defaults."""

import os
from collections.abc import Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from cowfs.errors import UsageError
from cowfs.service.config import files, keys
from cowfs.service.config.keys import KEYS, POLICY
from cowfs.service.config.rules import Adding, entries
from cowfs.service.config.setting import Layer, Setting, Source, Value
from cowfs.service.registry import Record, Registry

_VOLATILE = "filesystem.volatile"


class Ignored(Struct, frozen=True):
    """What a project's file asked for in vain."""

    key: str
    value: Value
    origin: str
    reason: str

    def __str__(self) -> str:
        spelled = keys.spell(self.key, self.value)
        return f"{self.origin}: {self.key} = {spelled} is ignored: {self.reason}"


class Written(Struct, frozen=True):
    """What the files say, with a value for every key. `digests` are by each file's real path."""

    settings: Layer
    ignored: list[Ignored]
    digests: dict[str, str]
    notices: list[str]


def written(registry: Registry, project: str, resumed: str | None = None) -> Written:
    reader = files.Reader(registry, resumed)
    digests = {}

    def load(path: str, real: str, source: Source) -> Layer:
        content = reader.read(real)
        if not content:
            return {}
        from cowfs.service.config.parsing import parse

        digests[real] = files.digest(content)
        return parse(content, path, source)

    user_file, project_file = files.user_file(), os.path.join(project, files.NAME)
    # The user's may be a symlink into their dotfiles. The project's may not: an edit to its target
    # would change the settings without anybody being told.
    users = overlay(defaults(), load(user_file, os.path.realpath(user_file), "user"))
    settings, ignored = tightened(users, load(project_file, project_file, "project"), project)
    return Written(settings, ignored, digests, reader.notices)


def defaults() -> Layer:
    return {name: Setting(key.default) for name, key in KEYS.items()}


def of_view(record: Record) -> Layer:
    """The settings that a view runs under. An older record knows only those that are its fields."""
    if record.settings:
        return defaults() | {key: record.settings[key] for key in KEYS if key in record.settings}
    fields: dict[str, Value] = {
        "mode": record.requested_mode,
        "durability": record.durability,
        "group_commit_ms": record.group_commit_ms,
        "quota": record.quota,
    }
    return defaults() | flags({k: v for k, v in fields.items() if v != KEYS[k].default})


def environment(names: Iterable[str] = KEYS) -> Layer:
    layer = {}
    for name in names:
        key, variable = KEYS[name], keys.variable(name)
        if text := os.environ.get(variable, "").strip():
            try:
                layer[name] = Setting(key.kind.from_text(name, text), "environment", variable)
            except UsageError as error:
                raise UsageError(f"{variable}: {error.message}", hint=error.hint) from None
    return layer


def flags(given: Mapping[str, object]) -> Layer:
    return {
        name: Setting(KEYS[name].kind.read(keys.flag(name), raw), "flag", keys.flag(name))
        for name, raw in given.items()
        if raw is not None
    }


def overlay(below: Layer, above: Layer) -> Layer:
    result = below | above
    for name, setting in above.items():
        rule = KEYS[name].rule
        if isinstance(rule, Adding) and name in below and below[name].value:
            value, _ = rule.tighten(below[name].value, setting.value)
            result[name] = Setting(value, setting.source, f"{below[name].origin}, {setting.origin}")
    return result


def tightened(users: Layer, projects: Layer, project: str) -> tuple[Layer, list[Ignored]]:
    """A default that the user left alone is their setting as much as one that they wrote."""
    accepted: Layer = {}
    ignored: list[Ignored] = []
    for name, setting in projects.items():
        theirs = users[name]
        if name == _VOLATILE:
            value, refusals = _safe_patterns(setting, theirs, project)
            ignored += refusals
        else:
            bound = setting.value if _allows_every_host(name, users) else theirs.value
            value, refused = KEYS[name].rule.tighten(bound, setting.value)
            if refused is not None:
                reason = (
                    f"a project cannot loosen {keys.spell(name, theirs.value)} ({theirs.origin})"
                )
                ignored.append(Ignored(name, refused, setting.origin, reason))
                if value == theirs.value:
                    continue
        if value or name != _VOLATILE:
            accepted[name] = replace(setting, value=value)
    return overlay(users, accepted), ignored


def policy(registry: Registry, path: str) -> Layer:
    """A file that the user named, and that may therefore loosen what they have set."""
    from cowfs.service.config.parsing import parse

    if not os.path.exists(path):
        raise UsageError(f"the policy file {path} does not exist")
    reader = files.Reader(registry, None)
    layer = parse(reader.read(os.path.realpath(path)), path, "flag")
    if reader.notices:
        raise UsageError(
            reader.notices[0], hint="commit it, or keep the policy outside the project"
        )
    for name in layer.keys() - set(POLICY):
        raise UsageError(
            f"{layer[name].origin}: {name} is no part of a policy", hint="set it in cowfs.toml"
        )
    return layer


def states_policy(settings: Layer) -> bool:
    """That there is to be no isolation is no rule."""
    stated = (name for name in POLICY if settings[name].source != "default")
    return any((name, settings[name].value) != ("isolation", "none") for name in stated)


def _allows_every_host(name: str, users: Layer) -> bool:
    return name == "network.allow" and users["network.mode"].value == "allow"


def _safe_patterns(projects: Setting, users: Setting, project: str) -> tuple[Value, list[Ignored]]:
    from cowfs.service.config.volatility import objections

    added = [pattern for pattern in entries(projects.value) if pattern not in entries(users.value)]
    refused = objections(project, added) if added else {}
    return tuple(pattern for pattern in added if pattern not in refused), [
        Ignored(
            _VOLATILE,
            (pattern,),
            projects.origin,
            f"outside edits would lose their protection, since {why}",
        )
        for pattern, why in refused.items()
    ]
