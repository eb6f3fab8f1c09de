"""What a view is asked to be, and whether that can be had."""

import re
from typing import Literal, TypedDict, get_args

from msgspec import Struct

from cowfs.errors import UnavailableError, UsageError
from cowfs.service import providers
from cowfs.service.config import keys, layers
from cowfs.service.config.keys import KEYS, MODE_ORDER
from cowfs.service.config.layers import Written
from cowfs.service.config.setting import Layer, Setting, Source
from cowfs.service.config.values import VIEW_NAME
from cowfs.service.registry import SCANNING, Record, Registry

_FORKABLE = ("private", "copy")
_LIFELONG = ("mode", "durability", "provider", "from")


class Wishes(Struct, frozen=True, kw_only=True):
    """What flags ask for. None leaves a choice open, and `from_=False` refuses the setting's."""

    mode: str | None = None
    durability: str | None = None
    provider: str | None = None
    from_: str | Literal[False] | None = None
    group_commit_ms: int | None = None
    quota: int | str | None = None
    review_mode: str | None = None
    policy: str | None = None
    """The absolute path of a file of policy settings."""


class Adjustable(TypedDict):
    """The fields of a record that every mount sets anew."""

    group_commit_ms: int
    quota: int | None
    provider: str
    fallback_reason: str | None
    settings: Layer
    given: Layer
    settings_files: dict[str, str]


class Settings(Struct, frozen=True):
    requested_mode: str
    mode: str
    durability: str
    adjustable: Adjustable
    warnings: list[str]


def check_name(name: str) -> None:
    if not re.fullmatch(VIEW_NAME, name):
        raise UsageError(
            f"{name!r} cannot be a view's name",
            hint="use up to 64 letters, digits, `_`, `.` and `-`, not starting with `.` or `-`",
        )


def given(wishes: Wishes, registry: Registry | None = None) -> Layer:
    """Flags over the policy file over variables."""
    layer = layers.environment()
    if wishes.policy is not None:
        layer = layers.overlay(layer, layers.policy(registry or Registry(), wishes.policy))
    layer |= layers.flags(
        {
            "mode": wishes.mode,
            "durability": wishes.durability,
            "provider": wishes.provider,
            "group_commit_ms": wishes.group_commit_ms,
            "quota": wishes.quota,
            "review.mode": wishes.review_mode,
        }
    )
    if wishes.from_ is False:
        layer["from"] = Setting(None, "flag", "--no-from")
    elif wishes.from_ is not None:
        check_name(wishes.from_.partition("@")[0])
        layer["from"] = Setting(wishes.from_, "flag", "--from")
    return layer


def settle_origin(name: str, written: Written, asked: Layer) -> tuple[Layer, Setting | None]:
    """For a new view: what is asked for once `from` has made it private, and what it forks.

    The view that the setting names starts from the project. A mode from a higher layer that is not
    private sets `from` aside.
    """
    settings = written.settings | asked
    origin, mode = settings["from"], settings["mode"]
    if origin.value is None:
        return asked, None
    if mode.value not in ("auto", *_FORKABLE):
        rank = get_args(Source).index
        if rank(mode.source) > rank(origin.source):
            return asked, None
        if mode.source == origin.source:
            raise UsageError(
                f"{_named('from', origin)} makes a private view, not a {mode.value} one"
            )
    if mode.value not in _FORKABLE:
        asked = asked | {"mode": Setting("private", origin.source, origin.origin)}
    is_source = origin.source != "flag" and str(origin.value).partition("@")[0] == name
    return asked, None if is_source else origin


def mode_of_fork(source: Record, wanted: Setting, asked: Layer) -> Setting:
    """It has its source's. `asked` comes from `settle_origin`, and `wanted` from before that."""
    if wanted.value not in _FORKABLE:
        return Setting(source.mode, asked["mode"].source, asked["mode"].origin)
    if wanted.value != source.mode and wanted.explicit:
        raise UsageError(
            f"view {source.name} is a {source.mode} view, so its fork cannot be {wanted.value}",
            hint="leave out the mode",
        )
    return Setting(source.mode, wanted.source, wanted.origin)


def choose(
    existing: Record | None,
    written: Written,
    asked: Layer,
    source: Record | None = None,
    obstacle: UnavailableError | None = None,
) -> Settings:
    """What cannot be had is an error, never a downgrade.

    What a flag or variable once gave the view, or the `source` of a fork, holds until another does.
    `obstacle` is what has just kept a new view from being mounted.
    """
    model = existing or source
    kept = {key: setting for key, setting in _given_to(model).items() if key not in _LIFELONG}
    settings = layers.overlay(written.settings, kept | asked)
    warnings = [*written.notices, *map(str, written.ignored)]
    if existing is not None:
        warnings += _keep(existing, settings)
    elif source and source.durability == "strict" and settings["durability"].source != "flag":
        settings["durability"] = layers.of_view(source)["durability"]
    if settings["durability"].value != "strict" and settings["group_commit_ms"].value:
        if settings["group_commit_ms"].source == "flag" and "group_commit_ms" in asked:
            raise UsageError(
                "--group-commit-ms shares barriers, and a fast view waits for none",
                hint="add --strict",
            )
        settings["group_commit_ms"] = Setting(0)
    requested, patience, quota = (settings[k].value for k in ("mode", "group_commit_ms", "quota"))
    assert isinstance(patience, int) and isinstance(quota, int | None)
    mode, provider = _way(model, settings, obstacle)
    if provider.fallback_reason and existing is None:
        used = f"{provider.name} provider" if mode not in SCANNING else f"{mode} mode"
        warnings.append(f"{provider.fallback_reason}, so this view uses the {used}")
    adjustable = Adjustable(
        group_commit_ms=patience,
        quota=quota,
        provider=provider.name,
        fallback_reason=provider.fallback_reason,
        settings=settings,
        given={key: setting for key, setting in (kept | asked).items() if key not in _LIFELONG},
        settings_files=written.digests,
    )
    return Settings(str(requested), mode, str(settings["durability"].value), adjustable, warnings)


def _way(
    model: Record | None, settings: Layer, obstacle: UnavailableError | None
) -> tuple[str, providers.Choice]:
    """The mode and the provider. Only what is `auto` falls back."""
    mode = model.mode if model else str(settings["mode"].value)
    provider, durability = settings["provider"], settings["durability"]
    if mode in SCANNING:
        if durability.value == "strict":
            raise UsageError(
                f"a {mode} view finds changes by scanning, so it cannot be strict as "
                f"{durability.origin} asks",
                hint="use --fast, or --mode through or private",
            )
        if provider.source == "flag" and provider.value != "auto":
            raise UsageError(f"a {mode} view mounts nothing, so it takes no --provider")
        return mode, providers.Choice(providers.NONE, model.fallback_reason if model else None)
    wanted = str(provider.value)
    if wanted == "auto" and model and not model.fallback_reason:
        wanted = model.provider if providers.is_installed(model.provider) else wanted
    try:
        if obstacle is not None:
            raise obstacle
        return "through" if mode == "auto" else mode, providers.choose(wanted)
    except UnavailableError as error:
        if (mode, wanted, durability.value) != ("auto", "auto", "fast"):
            raise
        return "copy", providers.Choice(providers.NONE, error.message)


def changes(view: Record, settings: Layer) -> Layer:
    """Those of the settings that are not the view's."""
    present = layers.of_view(view)
    return {
        key: setting
        for key, setting in settings.items()
        if key not in _LIFELONG and setting.value != present[key].value
    }


def postponed(changed: Layer) -> list[str]:
    return [
        f"{key} becomes {keys.spell(key, setting.value)} ({setting.origin}) "
        "once the view is unmounted and mounted again"
        for key, setting in changed.items()
    ]


def _given_to(view: Record | None) -> Layer:
    if view is None:
        return {}
    layer = view.given if view.settings else layers.of_view(view)
    return {key: setting for key, setting in layer.items() if key in KEYS and setting.explicit}


def _keep(view: Record, settings: Layer) -> list[str]:
    """Put back what lasts as long as the view, unless somebody counts on more than that."""
    own = layers.of_view(view)
    mode, durability = settings["mode"], settings["durability"]
    warnings = []
    for key, has, insisted, safer in (
        ("mode", view.mode, mode.explicit, MODE_ORDER.loosens(mode.value, view.mode)),
        ("durability", view.durability, durability.source == "flag", durability.value == "strict"),
    ):
        wanted = settings[key]
        if wanted.value not in ("auto", has) and (insisted or safer):
            if wanted.explicit or not own[key].explicit:
                raise _unchangeable(view, key, has, wanted)
            warnings.append(
                f"view {view.name} stays {has}, as {own[key].origin} made it, "
                f"although {wanted.origin} asks for {wanted.value}"
            )
        settings[key] = own[key]
    settings["from"] = own["from"]
    return warnings


def _unchangeable(view: Record, key: str, has: str, wanted: Setting) -> UsageError:
    message = f"view {view.name} is a {has} view, and cannot become {wanted.value}"
    hint = "`cowfs drop` it first, or choose another --name"
    if wanted.source == "flag":
        return UsageError(message, hint=hint)
    return UsageError(
        f"{message} as {wanted.origin} asks", hint=f"{hint}; `--{key} {has}` resumes it as it is"
    )


def _named(key: str, setting: Setting) -> str:
    return setting.origin if setting.explicit else f"{setting.origin}: `{key}`"
