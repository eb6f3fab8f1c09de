"""The stage of an isolated command: its filesystem, its environment and its ways to the network."""

import os
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from fnmatch import fnmatchcase
from functools import partial

from cowfs.results import Denial
from cowfs.sandbox import hindsight, layout
from cowfs.sandbox.enclosure import Enclosure, Place
from cowfs.sandbox.logins import Renewals
from cowfs.sandbox.policy import Policy
from cowfs.service.registry import Record, Registry
from cowfs.service.running import enclosing, surroundings
from cowfs.service.running.planning import Plan
from cowfs.service.running.stages import Stage

_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
# They describe the machine's system, not an image's.
_OF_THE_MACHINE = ("PATH", "SHELL", "LD_LIBRARY_PATH", "VIRTUAL_ENV", "PYTHONHOME")


@contextmanager
def stage(
    enclosures: enclosing.Enclosures,
    record: Record,
    registry: Registry,
    mount: object,
    plan: Plan,
    program: str,
    on_denial: Callable[[Denial], None],
) -> Iterator[Stage]:
    policy = plan.policy
    site = surroundings.site(plan, record, registry, program, os.environ)
    places = layout.places(policy, site)
    environment = {**plan.environment, "COWFS_VIEW": record.name}
    for name in () if site.has_system else (*_OF_THE_MACHINE, *_leading_nowhere(plan, places)):
        environment.pop(name, None)
    key = (mount, *places, policy.isolation, policy.container, enclosing.shares_network(policy))
    make = partial(enclosing.confining, policy, places, record.project)
    with enclosures.using(key, make) as enclosure, ExitStack() as stack:
        for login in (login for bundle in plan.profiles for login in bundle.logins):
            # A grant, or the project itself, may cover the place of the copy.
            parent, name = os.path.split(login.path)
            if layout.access_at(places, os.path.join(os.path.realpath(parent), name)) == "file":
                given = site.files[login.path]
                stack.enter_context(closing(Renewals(login, given, enclosure.directory)))
        environment |= _network(policy, enclosure, on_denial, stack)
        denials = [
            Denial("env", name, "it looks secret", f"--allow-env {name}") for name in plan.withheld
        ]
        missed = partial(hindsight.denials, places=places, site=site)
        yield Stage(enclosure, record.project, environment, [], denials, missed)


def _leading_nowhere(plan: Plan, places: Sequence[Place]) -> Iterator[str]:
    """The caller's variables, like JAVA_HOME, that would replace an image's by a missing path."""
    for name, value in plan.environment.items():
        is_granted = any(fnmatchcase(name, pattern) for pattern in plan.policy.allow_env)
        if value.startswith("/") and value == os.environ.get(name) and not is_granted:
            found = {layout.access_at(places, os.path.realpath(path)) for path in value.split(":")}
            if name != "HOME" and not found & {"read", "write"}:
                yield name


def _network(
    policy: Policy, enclosure: Enclosure, on_denial: Callable[[Denial], None], stack: ExitStack
) -> dict[str, str]:
    """Returns the variables that lead there. A closed network has a proxy too, which says why."""
    from cowfs.sandbox.network import proxy
    from cowfs.sandbox.network.publishing import Publisher

    is_shared = enclosing.shares_network(policy)
    for port in policy.publish:
        if not is_shared or port.outer != port.inner:
            stack.enter_context(closing(Publisher(port, enclosure.socket)))
    if is_shared:
        users = {name: value for name, value in os.environ.items() if name.lower() in _PROXIES}
        return {name: value for name, value in users.items() if "@" not in value}
    listener = stack.enter_context(enclosure.socket(socket.AF_INET))
    listener.bind(("127.0.0.1", 0))
    listener.listen(socket.SOMAXCONN)
    variables = proxy.variables(listener.getsockname()[1], policy.network)
    serving = proxy.Proxy(listener, policy.network, on_denial, environment=os.environ)
    stack.enter_context(closing(serving))
    return variables
