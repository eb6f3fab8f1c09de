"""The proxy, between real clients and servers of the test's own. Every name leads to loopback."""

import http.server
import os
import select
import socket
import struct
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace

import pytest

from cowfs.results import Denial
from cowfs.sandbox.network import proxy as proxy_module
from cowfs.sandbox.network import serving as serving_module
from cowfs.sandbox.network.proxy import Proxy, variables
from cowfs.sandbox.policy import Network
from tests.support.loopback import (
    PATIENCE,
    descriptors,
    dial,
    echo,
    read_all,
    read_head,
    refusing,
    serving,
)

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


class Site(http.server.BaseHTTPRequestHandler):
    """Answers with the body that it was sent, and keeps the connection whatever it is told."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.seen.append((self.path, self.headers))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while self.headers["Transfer-Encoding"] and (size := int(self.rfile.readline(), 16)):
            body += self.rfile.read(size + 2)[:-2]
        body = body or b"hello"
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
        self.close_connection = False

    def log_message(self, *args):
        pass


@pytest.fixture
def stack():
    before = descriptors()
    with ExitStack() as stack:
        yield stack
    assert descriptors() <= before


@pytest.fixture
def serve(stack):
    return lambda handler: stack.enter_context(serving(handler))


@pytest.fixture
def site(serve):
    return serve(Site)


@pytest.fixture
def start(stack):
    def start(allow=("a.test", "127.0.0.1"), deny=(), mode="allowlist", env=None, resolver=None):
        listener = socket.create_server(("127.0.0.1", 0))
        it = SimpleNamespace(port=listener.getsockname()[1], denials=[], asked=[])
        it.network = Network(mode, tuple(allow), tuple(deny))

        def resolve(name):
            it.asked.append(name)
            return resolver(name) if resolver else ["127.0.0.1"]

        it.close = Proxy(listener, it.network, it.denials.append, env, resolver=resolve).close
        stack.callback(it.close)
        return it

    return start


def run(proxy, *argv, **options):
    env = {"PATH": os.environ["PATH"], **variables(proxy.port, proxy.network)}
    return subprocess.run(argv, env=env, capture_output=True, timeout=PATIENCE, **options)


def curl(proxy, *args, **options):
    return run(proxy, "curl", "-q", "-sS", *args, **options)


def ask(proxy, data):
    with dial(proxy.port) as sock:
        sock.sendall(data)
        return read_all(sock)


def get(authority, *headers, path="/", host="x"):
    lines = [f"GET http://{authority}{path} HTTP/1.1", f"Host: {host}", *headers, "", ""]
    return "\r\n".join(lines).encode()


def connect(authority):
    return f"CONNECT {authority} HTTP/1.0\r\n\r\n".encode()


def tunnel(proxy, port):
    sock = dial(proxy.port)
    sock.sendall(connect(f"a.test:{port}"))
    assert read_head(sock).startswith(b"HTTP/1.1 200 ")
    return sock


@pytest.mark.parametrize("how", [[], ["--proxytunnel"]], ids=["http", "connect"])
@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        ({}, "not on the allowlist"),
        ({"allow": ["*.test", "localhost"], "deny": ["b.test"]}, "matches b.test"),
        ({"allow": [], "deny": ["b.test"], "mode": "allow"}, "matches b.test"),
    ],
    ids=["allowlist", "deny-wins", "all-but"],
)
def test_curl_reaches_what_is_allowed_and_nothing_else(start, site, how, rules, reason):
    proxy = start(**rules)
    assert b"403" in curl(proxy, "-f", *how, f"http://b.test:{site.port}").stderr
    assert (site.connections, proxy.asked) == (0, [])
    assert curl(proxy, *how, f"http://a.test:{site.port}").stdout == b"hello"
    assert proxy.asked == ["a.test"]
    [denial] = proxy.denials
    assert denial.target == f"b.test:{site.port}"
    assert reason in denial.reason


def test_a_denied_network_tells_urllib_the_flag_that_would_allow_it(start):
    proxy = start(mode="deny")
    request = urllib.request.Request("http://a.test/", data=bytes(1 << 20))
    request.set_proxy(f"127.0.0.1:{proxy.port}", "http")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match=r"403.*--allow-host a\.test") as caught:
        opener.open(request, timeout=PATIENCE)
    with caught.value as answer:
        assert answer.read().endswith(b"--allow-host a.test\n")
    remedy = "--allow-host a.test"
    assert proxy.denials == [Denial("network", "a.test:80", "the network is denied", remedy)]
    assert proxy.asked == []


def test_git_clones_from_an_allowed_host_and_shows_the_remedy_for_another(start, serve, tmp_path):
    proxy = start()
    make = "git init -q r && cd r && git -c user.name=n -c user.email=e commit -q --allow-empty -mm"
    run(proxy, "sh", "-c", f"{make} && git update-server-info", cwd=tmp_path, check=True)

    class Files(http.server.SimpleHTTPRequestHandler):
        def __init__(self, *args):
            super().__init__(*args, directory=tmp_path)

    clone = partial(run, proxy, "git", "clone", cwd=tmp_path)
    port = serve(Files).port
    assert b"--allow-host b.test" in clone(f"http://b.test:{port}/r/.git", "b").stderr
    assert clone(f"http://a.test:{port}/r/.git", "a").returncode == 0


def test_a_name_that_leads_to_loopback_needs_the_address_listed(start, site):
    request = get(f"a.test:{site.port}")
    assert b"--allow-host 127.0.0.1:%d" % site.port in ask(start(["*", "a.test"]), request)
    assert site.connections == 0
    assert ask(start(["a.test", f"127.0.0.1:{site.port}"]), request).endswith(b"hello")


def test_the_commands_own_loopback_is_direct_unless_the_machines_is_listed(start, site):
    url = f"http://127.0.0.1:{site.port}"
    assert curl(start(["a.test"]), url).stdout == b"hello"
    assert curl(start(["localhost"]), url).stdout == b"hello"
    assert [headers["Connection"] for _, headers in site.seen] == [None, "close"]


def test_a_reused_connection_is_judged_again(start, site):
    urls = [f"http://{name}.test:{site.port}/{name}" for name in "aba"]
    assert curl(start(), *urls).stdout.count(b"hello") == 2
    assert [path for path, _ in site.seen] == ["/a", "/a"]


@pytest.mark.parametrize("headers", [[], ["Upgrade: websocket", "Connection: upgrade"]])
def test_nothing_that_follows_a_request_is_passed_on(start, serve, headers):
    heard = []

    def listen(sock):
        heard.append(read_all(sock))
        sock.sendall(OK)

    port = serve(listen).port
    with dial(start().port) as sock:
        sock.sendall(get(f"a.test:{port}", *headers, host="b.test") + get(f"b.test:{port}"))
        sock.shutdown(socket.SHUT_WR)
        assert read_all(sock).endswith(b"Connection: close\r\n\r\nok")
    assert heard == [b"GET / HTTP/1.1\r\nHost: a.test:%d\r\nConnection: close\r\n\r\n" % port]


def test_headers_for_one_hop_are_dropped_but_never_the_length(start, site):
    headers = ["Connection: x-hop, content-length", "X-Hop: 1", "X-End: 1", "Content-Length: 4"]
    request = get(f"me@a.test:{site.port}", *headers, "Proxy-Authorization: x", path="?q")
    assert ask(start(), request + b"body").endswith(b"\r\n\r\nbody")
    [(path, seen)] = site.seen
    assert (path, seen.keys()) == ("/?q", ["Host", "X-End", "Content-Length", "Connection"])


@pytest.mark.parametrize("header", ["Transfer-Encoding: chunked", "Expect: 100-continue"])
def test_a_large_body_passes_both_ways(start, site, header):
    body = os.urandom(3 << 20)
    args = ["-XGET", "-H", header, "--data-binary", "@-", f"http://a.test:{site.port}"]
    assert curl(start(), *args, input=body).stdout == body


def test_a_tunnel_keeps_early_bytes_and_answers_after_a_half_close(start, serve):
    port = serve(lambda sock: sock.sendall(read_all(sock)[::-1])).port
    body = os.urandom(3 << 20)
    with dial(start().port) as sock:
        sock.sendall(connect(f"a.test:{port}") + body)
        sock.shutdown(socket.SHUT_WR)
        read_head(sock)
        assert read_all(sock) == body[::-1]


@pytest.mark.parametrize("tunnelled", [False, True])
def test_a_reset_neither_completes_an_answer_nor_adds_to_it(start, serve, tunnelled):
    begun = threading.Event()

    def fail(sock):
        read_head(sock)
        sock.sendall(b"HTTP/1.0 200 OK\r\n\r\npart")
        begun.wait(PATIENCE)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        sock.close()

    port, proxy = serve(fail).port, start()
    with tunnel(proxy, port) if tunnelled else dial(proxy.port) as sock:
        sock.sendall(get(f"a.test:{port}"))
        read_head(sock)
        begun.set()
        assert read_all(sock) == (b"part" if tunnelled else b"4\r\npart\r\n")


def test_a_bad_request_is_answered_without_being_quoted_or_resolved(start):
    proxy = start(["*"])
    for request, status in [
        (b"\x16\x03\x01\x1b[2J\r\n\r\n", 400),
        (b"GET / HTTP/1.1\r\nHost: a.test\r\n\r\n", 400),
        (connect("a.test"), 400),
        (connect("a.test:99999"), 400),
        (connect("a\x1b[2J.test:1"), 400),
        (connect("$(id).test:1"), 400),
        (get("a.test", "Host: b.test"), 400),
        (get("a.test", "Content-Length: 1", "Transfer-Encoding: chunked"), 400),
        (get("a.test", "X: " + "x" * (1 << 18)), 431),
        (b"GET https://a.test/ HTTP/1.0\r\n\r\n", 501),
    ]:
        answer = ask(proxy, request)
        assert answer.startswith(b"HTTP/1.1 %d cowfs: " % status), request[:60]
        assert b"\x1b" not in answer
    assert (proxy.asked, proxy.denials) == ([], [])


def test_a_failure_beyond_the_proxy_is_a_502_and_no_denial(start, serve):
    def unknown(name):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    proxy = start()
    with refusing() as port:
        assert b" 502 cowfs: cannot reach" in ask(proxy, connect(f"a.test:{port}"))
    assert b" 502 cowfs: no valid answer" in ask(proxy, get(f"a.test:{serve(read_head).port}"))
    assert b"not known" in ask(start(resolver=unknown), get("a.test"))
    assert proxy.denials == []


def test_the_next_address_is_tried_when_one_refuses(start, site, stack):
    stack.enter_context(socket.socket()).bind(("127.0.0.2", site.port))
    proxy = start(["a.test", "localhost"], resolver=lambda name: ["127.0.0.2", "127.0.0.1"])
    assert ask(proxy, get(f"a.test:{site.port}")).endswith(b"hello")


def test_a_silent_head_times_out(start, monkeypatch):
    monkeypatch.setattr(proxy_module, "HEAD_SECONDS", 0.05)
    assert ask(start(), b"GET http://a.te").startswith(b"HTTP/1.1 408 ")


def test_connections_beyond_the_limit_wait_their_turn(start, serve, monkeypatch):
    monkeypatch.setattr(serving_module, "MAX_CONNECTIONS", 1)
    port, proxy = serve(echo).port, start()
    with tunnel(proxy, port) as first, dial(proxy.port) as second:
        second.sendall(connect(f"a.test:{port}"))
        assert select.select([second], [], [], 0.1)[0] == []
        first.close()
        assert read_head(second).startswith(b"HTTP/1.1 200 ")


def test_close_ends_every_connection_whatever_it_waits_for(start, serve, stack):
    resolving, release = threading.Event(), threading.Event()
    stack.callback(release.set)

    def resolver(name):
        if name == "slow.test":
            resolving.set()
            release.wait()
        return ["127.0.0.1"]

    port, proxy = serve(echo).port, start(["*", "localhost"], resolver=resolver)
    with dial(proxy.port) as silent, dial(proxy.port) as slow, tunnel(proxy, port) as idle:
        slow.sendall(connect(f"slow.test:{port}"))
        assert resolving.wait(PATIENCE)
        proxy.close()
        assert [read_all(sock) for sock in (silent, slow, idle)] == [b"", b"", b""]
    socket.create_server(("127.0.0.1", proxy.port)).close()


def test_an_open_proxy_does_not_keep_a_program_from_ending():
    program = """
import socket
from cowfs.sandbox.network.proxy import Network, Proxy
listener = socket.create_server(("127.0.0.1", 0))
Proxy(listener, Network(), print)
silent, client = (socket.create_connection(listener.getsockname()) for _ in range(2))
client.sendall(b"CONNECT a.test:1 HTTP/1.0\\r\\n\\r\\n")
assert b"403" in client.recv(100)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("how", [[], ["--proxytunnel"]], ids=["http", "connect"])
def test_an_upstream_proxy_gets_only_what_is_allowed_and_resolves_it(start, site, how):
    outer = start(["*", "localhost"])
    url = f"http://127.0.0.1:{outer.port}"
    env = {"HTTP_PROXY": url, "https_proxy": url, "NO_PROXY": "bad*item, .near.test"}
    proxy = start(["a.test", "x.near.test", "localhost"], env=env)
    for host in ["a.test", "b.test", "x.near.test", "localhost"]:
        done = curl(proxy, *how, f"http://{host}:{site.port}")
        assert (done.stdout == b"hello") == (host != "b.test")
    assert (outer.asked, proxy.asked) == (["a.test"], ["x.near.test"])


def test_an_upstream_proxys_password_goes_to_it_alone(start, serve):
    heard = []

    def upstream(sock):
        heard.append(read_head(sock))
        sock.sendall(b"HTTP/1.1 407 No\r\n\r\n")

    place = f"me:p%40ss@127.0.0.1:{serve(upstream).port}"
    assert b"answered 407" in ask(start(env={"ALL_PROXY": place}), connect("a.test:443"))
    assert b"Proxy-Authorization: Basic bWU6cEBzcw==\r\n" in heard[0]
    proxy = start(env={"ALL_PROXY": f"socks5://{place}"})
    assert ask(proxy, connect("a.test:443")).endswith(b": ALL_PROXY is not an http:// proxy\n")
    assert (len(heard), proxy.asked) == (1, [])
