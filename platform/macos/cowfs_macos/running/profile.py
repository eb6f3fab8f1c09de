"""From a command's filesystem and network to a Seatbelt profile.

All is denied but what a rule allows, and each rule names its own exceptions. So nothing depends on
which of two rules wins. A path is never part of the text: it is a parameter.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from cowfs.sandbox.locations import within

Right = Literal["none", "read", "write"]


def _each(filter_name: str, words: str) -> str:
    return " ".join(f'({filter_name} "{word}")' for word in words.split())


_DEVICES = "/dev/null /dev/zero /dev/random /dev/urandom /dev/tty /dev/ptmx /dev/dtracehelper"
# Not `kern.procargs2`, which would give away the variables of the user's other processes.
_SYSCTL_PREFIXES = "hw. machdep.cpu. kern.os kern.max kern.proc.pid. net.routetable."
_SYSCTLS = """
    kern.argmax kern.boottime kern.bootargs kern.hostname kern.ngroups kern.secure_kernel
    kern.tcsm_available kern.tcsm_enable kern.usrstack64 kern.version kern.iossupportversion
    kern.ipc.somaxconn machdep.ptrauth_enabled security.mac.lockdown_mode_state
    sysctl.proc_cputype sysctl.proc_native sysctl.proc_translated vm.loadavg vm.pagesize
"""
# None that starts a program, shows a window, or has the keychain, the clipboard or the settings.
_SERVICES = """
    com.apple.system.opendirectoryd.libinfo com.apple.system.opendirectoryd.membership
    com.apple.system.notification_center com.apple.system.logger com.apple.logd
    com.apple.bsd.dirhelper com.apple.PowerManagement.control
"""
_CERTIFICATE_SERVICES = "com.apple.trustd com.apple.trustd.agent"
_NETWORK_SERVICES = """
    com.apple.networkd com.apple.ocspd com.apple.dnssd.service
    com.apple.SystemConfiguration.configd com.apple.SystemConfiguration.DNSConfiguration
"""
_ALWAYS = f"""\
(version 1)
(deny default)
(deny process-info*)
(allow process-info* (target same-sandbox))
(allow signal (target same-sandbox))
(allow process-exec process-fork pseudo-tty ipc-posix-sem ipc-posix-shm)
(allow sysctl-read {_each("sysctl-name-prefix", _SYSCTL_PREFIXES)} {_each("sysctl-name", _SYSCTLS)})
(allow sysctl-write (sysctl-name "kern.grade_cputype") (sysctl-name "kern.tcsm_enable"))
(allow mach-lookup {_each("global-name", _SERVICES)})
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow system-socket (socket-domain AF_UNIX))
(allow file-read* (literal "/dev") {_each("literal", "/dev/stdin /dev/stdout /dev/stderr")})
(allow file-read* file-write-data file-ioctl (subpath "/dev/fd") {_each("literal", _DEVICES)})
(allow file-read* file-write* file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))"""
_OPEN_NETWORK = f"""\
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip "*:*"))
(allow system-socket (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))
(allow system-socket (socket-domain AF_ROUTE))
(allow mach-lookup {_each("global-name", _NETWORK_SERVICES)})"""


class Reach(Struct, frozen=True, kw_only=True):
    """`proxy` and `served` are ports on the machine's loopback, which is the command's too."""

    is_open: bool = False
    proxy: int | None = None
    served: tuple[int, ...] = ()
    checks_certificates: bool = False
    """The system's service for that makes requests of its own."""


class Profile(Struct, frozen=True):
    text: str
    parameters: dict[str, str]


def make(
    zones: Mapping[str, Right],
    reach: Reach,
    *,
    links: Sequence[str] = (),
    sockets: Sequence[str] = (),
    terminal: str | None = None,
) -> Profile:
    """A path has the right of the nearest of the `zones` at or above it, and else can be read.

    `links` can be followed, and Unix sockets work below the directories in `sockets`.
    """
    zones = {"/": "read", "/dev": "none", **zones}
    names: dict[str, str] = {}

    def path(kind: str, text: str) -> str:
        return f'({kind} (param "{names.setdefault(text, f"P{len(names)}")}"))'

    def apart_from_the_rest(zone: str, rights: Sequence[Right]) -> str:
        closed = (each for each in zones if within(each, zone) and zones[each] not in rights)
        # A subpath does not keep its own top from being made.
        exceptions = (path(kind, each) for each in closed for kind in ("literal", "subpath"))
        parts = [path("subpath", zone), *(f"(require-not {each})" for each in exceptions)]
        return f"(require-all {' '.join(parts)})" if len(parts) > 1 else parts[0]

    rules = [_ALWAYS, *_network(reach)]
    opened = [zone for zone, right in zones.items() if right != "none"]
    for zone in opened:
        rules.append(f"(allow file-read* {apart_from_the_rest(zone, ('read', 'write'))})")
        if zones[zone] == "write":
            rules.append(f"(allow file-write* file-ioctl {apart_from_the_rest(zone, ('write',))})")
    # realpath and getcwd look at each directory on the way.
    ways = [*links, *(above for each in (*opened, *links) for above in _above(each))]
    rules += (f"(allow file-read-metadata {path('literal', each)})" for each in dict.fromkeys(ways))
    for directory in sockets:
        below = path("subpath", directory)
        rules.append(f"(allow network-bind network-inbound (local unix-socket {below}))")
        rules.append(f"(allow network-outbound (remote unix-socket {below}))")
    if terminal is not None:
        rules.append(f"(allow file-read* file-write-data file-ioctl {path('literal', terminal)})")
    # Rules are on paths, so a directory that was moved would take what it holds out of them.
    writable = [zone for zone in opened if zones[zone] == "write"]
    for fixed in dict.fromkeys(each for zone in zones for each in (zone, *_above(zone))):
        if any(within(fixed, zone) for zone in writable) and not os.path.isfile(fixed):
            rules.append(f"(deny file-write-unlink {path('literal', fixed)})")
    return Profile("\n".join(rules), {name: text for text, name in names.items()})


def _network(reach: Reach) -> Iterator[str]:
    if reach.is_open:
        yield _OPEN_NETWORK
    if reach.checks_certificates:
        yield f"(allow mach-lookup {_each('global-name', _CERTIFICATE_SERVICES)})"
    for port in filter(None, (reach.proxy, *reach.served)):
        yield f'(allow network-outbound (remote tcp "localhost:{port:d}"))'
    for port in reach.served:
        yield f'(allow network-bind network-inbound (local tcp "localhost:{port:d}"))'


def _above(path: str) -> Iterator[str]:
    while path != "/":
        yield (path := os.path.dirname(path))
