"""The settings of a view, or of one that is yet to be made, for `cowfs config`."""

from msgspec import Struct

from cowfs.errors import UnavailableError, UsageError
from cowfs.service import settings
from cowfs.service.config import layers
from cowfs.service.config.layers import Ignored
from cowfs.service.config.setting import Layer
from cowfs.service.registry import Entry, Registry


class Report(Struct, frozen=True):
    project: str
    view: str | None
    settings: Layer
    ignored: list[Ignored]
    warnings: list[str]


def for_new_view(registry: Registry, project: str, name: str, wishes: settings.Wishes) -> Report:
    """It shows a mode that cannot be had, too, since it says where that came from."""
    asked = settings.given(wishes, registry)
    written = layers.written(registry, project)
    asked, _ = settings.settle_origin(name, written, asked)
    effective = layers.overlay(written.settings, asked)
    warnings = [*written.notices, *map(str, written.ignored)]
    return Report(project, None, effective, written.ignored, warnings)


def for_view(registry: Registry, view: Entry) -> Report:
    """The warnings tell what the next mount would make of the files and variables."""
    record = view.record
    asked = settings.given(settings.Wishes())
    written = layers.written(registry, record.project, view.slot.directory)
    effective = layers.of_view(record)
    warnings = [*written.notices, *map(str, written.ignored)]
    try:
        chosen = settings.choose(record, written, asked)
    except (UsageError, UnavailableError) as error:
        warnings.append(f"the next mount will fail: {error.message}")
    else:
        changed = settings.changes(record, chosen.adjustable["settings"])
        warnings = chosen.warnings + settings.postponed(changed)
    warnings = list(dict.fromkeys(warnings))
    return Report(record.project, record.name, effective, written.ignored, warnings)
