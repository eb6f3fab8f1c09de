"""The user's own proxy, through which allowed connections go on."""

from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import unquote_to_bytes, urlsplit

from msgspec import Struct

from cowfs.errors import UsageError
from cowfs.sandbox.network.addresses import reached
from cowfs.sandbox.network.hosts import Destination, Entry, parse_destination, parse_entry


class Upstream(Struct, frozen=True):
    """`headers` hold the user's credentials, which the command never sees."""

    place: Destination
    headers: tuple[tuple[bytes, bytes], ...]


class Upstreams:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = dict(environment)
        self._direct: list[Entry] = []
        for item in self._value("no_proxy").replace(",", " ").split():
            # There a name covers what lies under it too, and nobody complains of a bad item.
            name = item.removeprefix("*.").removeprefix(".")
            for text in (name, f"*.{name}"):
                with suppress(UsageError):
                    self._direct.append(parse_entry(text))

    def choose(self, destination: Destination, *, tunnel: bool) -> Upstream | None:
        """Raises OSError for a proxy that cannot be used: going round it is not ours to decide."""
        host = destination.host
        local = host == "localhost" if isinstance(host, str) else reached(host).is_loopback
        if local or any(entry.covers(host, destination.port) for entry in self._direct):
            return None
        for variable in ("https_proxy" if tunnel else "http_proxy", "all_proxy"):
            if url := self._value(variable):
                try:
                    return _parse(url)
                except ValueError:
                    # Not the URL itself, which may hold a password.
                    raise OSError(f"{variable.upper()} is not an http:// proxy") from None
        return None

    def _value(self, variable: str) -> str:
        return self._environment.get(variable, self._environment.get(variable.upper(), ""))


def _parse(url: str) -> Upstream:
    parts = urlsplit(url if "://" in url else f"http://{url}")
    if parts.scheme != "http":
        raise ValueError(parts.scheme)
    place = parse_destination(parts.netloc.rpartition("@")[2], 80)
    if parts.username is None:
        return Upstream(place, ())
    login = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
    return Upstream(place, ((b"Proxy-Authorization", b"Basic " + b64encode(login)),))
