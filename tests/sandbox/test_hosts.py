"""Entries and decisions. Nothing here connects, and every resolver is a table."""

from ipaddress import ip_address

import pytest

from cowfs.errors import UsageError
from cowfs.sandbox.network import gate
from cowfs.sandbox.network.addresses import is_own, private_kind
from cowfs.sandbox.network.gate import DeniedError, Gate
from cowfs.sandbox.network.hosts import check, parse_destination
from cowfs.sandbox.policy import Network

PUBLIC, OTHER, OWN = "11.0.0.1", "11.0.0.2", "11.0.0.3"


@pytest.fixture(autouse=True)
def one_own_address(monkeypatch):
    monkeypatch.setattr(gate, "is_own", lambda address: str(address) == OWN)


def judge(authority, allow=(), deny=(), mode="allowlist", found=(PUBLIC,), asked=None):
    """The addresses that are admitted, or the denial."""

    def resolve(name):
        if asked is not None:
            asked.append(name)
        return found

    try:
        network = Network(mode, tuple(allow), tuple(deny))
        return list(map(str, Gate(network).admit(parse_destination(authority, 443), resolve)))
    except DeniedError as error:
        return error.denial


def admitted(*args, **kwargs):
    return isinstance(judge(*args, **kwargs), list)


@pytest.mark.parametrize(
    ("entry", "normal"),
    [
        (" Example.ORG. ", "example.org"),
        ("*.Example.org.:0443", "*.example.org:443"),
        ("*", "*"),
        ("*:443", "*:443"),
        ("*.Bücher。example", "*.xn--bcher-kva.example"),
        ("faß.example", "xn--fa-hia.example"),
        ("10.0.0.5/32", "10.0.0.5"),
        ("10.0.0.0/8:22", "10.0.0.0/8:22"),
        ("[0:0::1]", "::1"),
        ("[::1]:80", "[::1]:80"),
        ("[FD00::/8]:80", "[fd00::/8]:80"),
        ("::ffff:10.0.0.5", "10.0.0.5"),
        ("::ffff:10.0.0.0/104", "10.0.0.0/8"),
    ],
)
def test_an_entry_has_one_normal_spelling(entry, normal):
    assert check(entry) == normal == check(normal)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("", "empty"),
        ("https://example.org", "URL"),
        ("example.org/a", "path"),
        ("a.*.org", "wildcard"),
        ("*example.org", "wildcard"),
        ("*.10.0.0.1", "wildcard"),
        ("example.org:", "port"),
        ("example.org:65536", "port"),
        ("example..org", "dotted parts"),
        ("a.org,b.org", "letters"),
        ("a\x1b[2J.org", "letters"),
        ("a\udcff.org", "international"),
        ("010.0.0.1", "spelling of 8.0.0.1"),
        ("1.2.3.256", "IPv4"),
        ("10.0.0.1/8", "10.0.0.0/8"),
        ("fe80::1%eth0", "zone"),
        (":::", "IPv6"),
    ],
)
def test_a_bad_entry_is_refused_with_its_cause(entry, cause):
    with pytest.raises(UsageError, match=cause) as caught:
        check(entry)
    assert caught.value.message.isprintable()
    assert caught.value.hint.isprintable()


@pytest.mark.parametrize("url", ["https://me:pw@Example.org:8443/a?b", "example.org:8443/a"])
def test_a_pasted_url_gets_its_host_as_a_hint(url):
    with pytest.raises(UsageError) as caught:
        check(url)
    assert caught.value.hint.endswith(": example.org:8443")


@pytest.mark.parametrize(
    ("entry", "inside", "outside"),
    [
        ("a.test", "A.Test.:1", "b.a.test"),
        ("a.test", "a.test", "a.test.evil.test"),
        ("*.a.test", "c.b.a.test", "a.test"),
        ("*.a.test", "b.a.test", "ba.test"),
        ("a.test:443", "a.test", "a.test:22"),
        ("*:443", PUBLIC, f"{PUBLIC}:22"),
        ("bücher.test", "xn--bcher-kva.test", "bucher.test"),
        ("10.0.0.0/8", "0xa.1", PUBLIC),
        ("localhost:80", "[::1]:80", "localhost:81"),
        ("localhost", "127.0.0.2", "10.0.0.1"),
        ("127.0.0.1:80", "localhost:80", "[::1]:80"),
    ],
)
def test_an_entry_covers_the_same_in_either_list(entry, inside, outside):
    assert admitted(inside, [entry])
    assert not admitted(outside, [entry])
    assert not admitted(inside, deny=[entry], mode="allow")
    assert admitted(outside, deny=[entry], mode="allow")
    assert judge(inside, [entry], [entry]).remedy is None


PRIVATE = """127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.31.0.1 192.168.1.1 100.64.0.1 169.254.1.1
224.0.0.1 255.255.255.255 198.18.0.1 :: ::1 fe80::1 fec0::1 fd00::1 ff02::1 ::ffff:10.0.0.1
::10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1"""


def test_a_private_address_is_opened_by_listing_it_and_by_no_wildcard():
    for address in [*PRIVATE.split(), OWN, f"64:ff9b::{OWN}"]:
        literal = f"[{address}]" if ":" in address else address
        assert "must be listed" in judge(literal, ["*"]).reason
        assert admitted(literal, [address])
        denial = judge("a.test", ["*", "*.test", "a.test"], found=[address])
        assert admitted("a.test", ["a.test", denial.remedy.split()[1].strip("'")], found=[address])


def test_the_neighbours_of_private_ranges_are_public():
    neighbours = "172.32.0.1 100.128.0.1 11.0.0.1 2600::1 64:ff9b::b00:1 2002:b00:1::"
    for address in neighbours.split():
        assert private_kind(ip_address(address)) is None
        assert admitted("a.test", ["*"], found=[address])


def test_an_odd_spelling_is_judged_as_the_address_that_it_means():
    for spelling in ["2130706433", "0x7F.1", "0177.0.0.1", "127.1.", "[::ffff:7f00:1]"]:
        asked = []
        assert judge(spelling, ["*"], asked=asked).target == "127.0.0.1:443"
        assert judge(spelling, ["127.0.0.1"], asked=asked) == ["127.0.0.1"]
        assert asked == []


def test_this_machines_addresses_are_told_from_others():
    assert is_own(ip_address("127.0.0.1"))
    assert not is_own(ip_address("203.0.113.77"))


def test_only_the_open_addresses_of_a_name_are_used():
    assert judge("a.test", ["a.test"], found=["10.0.0.1", PUBLIC, "fe80::1%lo"]) == [PUBLIC]


def test_one_denied_address_denies_the_name_in_any_form():
    for form in [OTHER, f"::ffff:{OTHER}", f"64:ff9b::{OTHER}", "2002:b00:2::"]:
        assert OTHER in judge("a.test", ["a.test"], [OTHER], found=[PUBLIC, form]).reason
    assert admitted("a.test", ["a.test"], [OTHER], found=[PUBLIC])
    assert not admitted("0.0.0.0", deny=["localhost"], mode="allow")


def test_only_an_allowed_name_is_resolved():
    asked = []
    judge("a.test", ["a.test"], mode="deny", asked=asked)
    judge("b.test", ["a.test", PUBLIC], asked=asked)
    judge("c.test", ["*"], ["c.test"], asked=asked)
    judge("localhost", ["localhost"], asked=asked)
    judge("D.test.", ["d.test"], asked=asked)
    assert asked == ["d.test"]


@pytest.mark.parametrize(
    ("authority", "entry"),
    [
        ("a.test", "a.test"),
        ("a.test:22", "a.test:22"),
        ("localhost:80", "localhost:80"),
        ("[::1]:80", "'[::1]:80'"),
    ],
)
def test_the_remedy_is_a_flag_that_a_shell_takes_and_that_works(authority, entry):
    assert judge(authority, mode="deny").remedy == f"--allow-host {entry}"
    assert admitted(authority, [entry.strip("'")])
