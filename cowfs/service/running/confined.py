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
from cowfs.sandbox.network import proxy
from cowfs.sandbox.network.publishing import Publisher
from cowfs.sandbox.policy import Policy
from cowfs.service.registry import Record, Registry
from cowfs.service.running import enclosing, surroundings
from cowfs.service.running.environments import leading_back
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
    is_belted = policy.isolation == "seatbelt"
    with ExitStack() as stack:
        if is_belted:
            proxy_port = _network(policy, socket.socket, on_denial, stack)
            belt = enclosing.seatbelt(enclosures, policy, places, record, proxy_port, stack)
            environment |= belt.scratch.variables(environment)
            enclosure: Enclosure = belt
        else:
            is_shared = enclosing.shares_network(policy)
            key = (mount, *places, policy.isolation, policy.container, is_shared)
            make = partial(enclosing.confining, policy, places, record.project)
            enclosure = stack.enter_context(enclosures.using(key, make))
            proxy_port = _network(policy, enclosure.socket, on_denial, stack)
        for login in (login for bundle in plan.profiles for login in bundle.logins):
            # A grant, or the project itself, may cover the place of the copy.
            parent, name = os.path.split(login.path)
            if layout.access_at(places, os.path.join(os.path.realpath(parent), name)) == "file":
                given = site.files[login.path]
                stack.enter_context(closing(Renewals(login, given, enclosure.directory)))
        environment |= _ways_out(policy, proxy_port)
        denials = [
            Denial("env", name, "it looks secret", f"--allow-env {name}") for name in plan.withheld
        ]
        missed = partial(hindsight.denials, places=places, site=site, is_vague=is_belted)
        root = record.mountpoint if is_belted else record.project
        yield Stage(enclosure, root, environment, _astray(record, root), denials, missed)


def _astray(record: Record, root: str) -> list[str]:
    if root == record.project or not (found := leading_back(root, record.project, os.environ)):
        return []
    return [
        f"the virtual environment {found} names the real project, which is closed to the command; "
        "it works in a view that is mounted --in-place"
    ]


def _leading_nowhere(plan: Plan, places: Sequence[Place]) -> Iterator[str]:
    """The caller's variables, like JAVA_HOME, that would replace an image's by a missing path."""
    for name, value in plan.environment.items():
        is_granted = any(fnmatchcase(name, pattern) for pattern in plan.policy.allow_env)
        if value.startswith("/") and value == os.environ.get(name) and not is_granted:
            found = {layout.access_at(places, os.path.realpath(path)) for path in value.split(":")}
            if name != "HOME" and not found & {"read", "write"}:
                yield name


def _network(
    policy: Policy,
    make_socket: Callable[[socket.AddressFamily], socket.socket],
    on_denial: Callable[[Denial], None],
    stack: ExitStack,
) -> int | None:
    """Returns the proxy's port, if there is one. A closed network has one too, which says why."""
    is_shared = enclosing.shares_network(policy)
    has_our_loopback = is_shared or policy.isolation == "seatbelt"
    for port in policy.publish:
        if not has_our_loopback or port.outer != port.inner:
            stack.enter_context(closing(Publisher(port, make_socket)))
    if is_shared:
        return None
    listener = stack.enter_context(make_socket(socket.AF_INET))
    listener.bind(("127.0.0.1", 0))
    listener.listen(socket.SOMAXCONN)
    number: int = listener.getsockname()[1]
    serving = proxy.Proxy(listener, policy.network, on_denial, environment=os.environ)
    stack.enter_context(closing(serving))
    return number


def _ways_out(policy: Policy, proxy_port: int | None) -> dict[str, str]:
    if proxy_port is not None:
        return proxy.variables(proxy_port, policy.network)
    users = {name: value for name, value in os.environ.items() if name.lower() in _PROXIES}
    return {name: value for name, value in users.items() if "@" not in value}
