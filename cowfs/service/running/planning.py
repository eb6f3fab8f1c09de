"""From a command's settings to its policy and its environment."""

import glob
import os
from collections.abc import Iterable, Mapping

from msgspec import Struct, convert

from cowfs.sandbox import environment, profiles, rules, secrets
from cowfs.sandbox.network.publishing import parse_port
from cowfs.sandbox.policy import Container, Network, Policy
from cowfs.sandbox.profiles import Profile
from cowfs.service.config.rules import entries, has_wildcard
from cowfs.service.config.setting import Layer
from cowfs.service.running.confinement import Confinement, grant_hosts

FILESYSTEM = tuple(
    f"filesystem.{name}" for name in ("allow_write", "deny_write", "deny_read", "allow_read")
)


class Plan(Struct, frozen=True):
    """For a confined command. `withheld` are the variables that look secret."""

    policy: Policy
    profiles: list[Profile]
    environment: dict[str, str]
    withheld: list[str]


def home() -> str:
    return os.path.realpath(os.path.expanduser("~"))


def outside(settings: Layer, project: str) -> rules.Outside:
    return rules.outside(project, home(), *(entries(settings[key].value) for key in FILESYSTEM))


def plan(
    settings: Layer, asked: Confinement, project: str, directory: str, environ: Mapping[str, str]
) -> Plan:
    bundles = [profiles.find(name, home(), environ, directory) for name in asked.profile]
    settings = dict(settings)
    for bundle in bundles:
        # A profile is not about the network, so it does not overrule a setting that closes it.
        if settings["network.mode"].source == "default" or settings["network.mode"].value != "deny":
            grant_hosts(settings, "--profile", bundle.allow_hosts)
    paths = outside(settings, project)

    def table(name: str) -> dict[str, object]:
        prefix = f"{name}."
        return {
            k.removeprefix(prefix): v.value for k, v in settings.items() if k.startswith(prefix)
        }

    def bundled(field: str) -> tuple[str, ...]:
        return tuple(entry for bundle in bundles for entry in getattr(bundle, field))

    policy = convert(
        {
            "isolation": settings["isolation"].value,
            "allow_read": (*_expanded(paths.allow_read), *bundled("allow_read")),
            "allow_write": (*_expanded(paths.allow_write), *bundled("allow_write")),
            "deny_read": (*_expanded(paths.deny_read), *secrets.paths(home(), environ)),
            "deny_write": (*_expanded(paths.deny_write), *bundled("deny_write"), _own_settings()),
            "allow_env": (*entries(settings["env.allow"].value), *bundled("allow_env")),
            "network": convert(table("network"), Network),
            "publish": [parse_port(text) for text in asked.publish],
            "container": convert(table("container"), Container),
        },
        Policy,
    )
    variables, withheld = environment.filtered(environ, policy.allow_env)
    for bundle in bundles:
        variables |= bundle.environment
    return Plan(policy, bundles, variables, withheld)


def _own_settings() -> str:
    """Else a command could loosen the policy of the next."""
    from cowfs.service.config.files import user_file

    return os.path.dirname(user_file())


def _expanded(paths: Iterable[str]) -> list[str]:
    return [
        found
        for path in paths
        for found in (
            _matches(path) if has_wildcard(path) and not os.path.lexists(path) else [path]
        )
    ]


def _matches(pattern: str) -> list[str]:
    while pattern.endswith("/**"):
        pattern = pattern.removesuffix("/**")
    return glob.glob(pattern, recursive=True, include_hidden=True)
