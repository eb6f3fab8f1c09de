"""`cowfs config`."""

import os
from argparse import ArgumentParser, Namespace

from msgspec import structs

from cowfs.cli import wishes
from cowfs.cli.context import Context
from cowfs.errors import UnknownViewError, UsageError
from cowfs.service import selection, wire
from cowfs.service.config import keys, report
from cowfs.service.config.keys import KEYS
from cowfs.service.config.setting import Setting
from cowfs.service.registry import Registry
from cowfs.service.settings import Wishes


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "key", nargs="?", metavar="KEY", help="print only this value, or only this table"
    )
    parser.add_argument(
        "--new",
        action="store_true",
        help="show what a new view would get; the flags of mount below imply it",
    )
    wishes.configure(parser)


def run(context: Context, options: Namespace) -> None:
    console, key = context.console, options.key
    if key is not None and key not in (*KEYS, *keys.TABLES):
        raise keys.unknown(key)
    with wire.os_errors_translated():
        found = _report(context, wishes.read(options, context), new=options.new)
    shown = {
        name: setting
        for name, setting in found.settings.items()
        if key in (None, name) or name.startswith(f"{key}.")
    }
    if console.as_json:
        fields = {name: _fields(name, setting) for name, setting in shown.items()}
        one = {"key": key, **fields[key]} if key in KEYS else {}
        console.json({**structs.asdict(found), "settings": fields, **one})
        return
    if key in KEYS:
        console.out.line(keys.spell(key, shown[key].value))
    else:
        rows = [_row(name, setting) for name, setting in shown.items()]
        console.out.table([("KEY", "VALUE", "FROM"), *rows], heading=True)
    for warning in found.warnings:
        console.warn(warning)
    if found.view is not None and key is None:
        console.hint(f"these are the settings of view {found.view}; --new shows a new view's")


def _report(context: Context, asked: Wishes, *, new: bool) -> report.Report:
    registry = Registry(context.state_dir)
    directory = context.resolve(".")
    name = context.view_name or os.environ.get("COWFS_VIEW") or None
    if not new and asked == Wishes():
        try:
            return report.for_view(registry, selection.select(registry, directory, name))
        except UnknownViewError:
            if context.view_name is not None:
                raise
    projects = [
        view.record.project for view in selection.holding(registry.read().entries, directory)
    ]
    project = max(projects, key=len, default=directory)
    if not projects and not os.path.isdir(project):
        raise UsageError(f"{project} is not a directory")
    return report.for_new_view(registry, project, name or "default", asked)


def _fields(name: str, setting: Setting) -> dict[str, object]:
    return {**structs.asdict(setting), "enforced": KEYS[name].enforced}


def _row(name: str, setting: Setting) -> tuple[str, str, str]:
    return name, keys.spell(name, setting.value), setting.origin
