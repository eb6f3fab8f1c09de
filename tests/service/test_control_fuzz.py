"""Whatever comes over the control socket, the daemon lives on and keeps the pending changes.

COWFS_TEST_CONVERSATIONS sets the number of connections, and makes them differ from run to run.
"""

import json
import os
import socket
from contextlib import suppress
from typing import get_args

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from msgspec import inspect

from cowfs.service import messages, wire
from cowfs_linux import channel
from tests.support.snapshot import snapshot

CAMPAIGN = int(os.environ.get("COWFS_TEST_CONVERSATIONS", "0"))

NUMBERS = st.integers() | st.sampled_from([-1, 0, 1 << 31, 1 << 63, 1 << 64, -(1 << 64), 10**400])
WORDS = st.sampled_from(
    [
        "",
        "1",
        "9" * 19,
        "baseline",
        "kept",
        "src",
        "\0",
        "\ud800",
        "\udcff",
        "²",
        "\x1b[2J",
        "é" * 200,
    ]
) | st.text(st.characters(exclude_characters="/."), max_size=5)
JUNK = st.recursive(
    st.none() | st.booleans() | NUMBERS | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=4,
)


def texts(root):
    """Should a guard fail, no path here leads out of the test's own directory."""
    starts = st.sampled_from(["", "./", "../", "src/", "README.md/", f"{root}/", "x" * 70_000])
    return WORDS | st.builds(str.__add__, starts, WORDS | st.just("new/file"))


def values(kind, root):
    match kind:
        case inspect.StructType():
            return records(kind, root)
        case inspect.UnionType():
            return st.one_of([values(each, root) for each in kind.types])
        case inspect.VarTupleType():
            return st.lists(values(kind.item_type, root), max_size=3)
        case inspect.LiteralType():
            return st.sampled_from(kind.values)
    simple = {inspect.StrType: texts(root), inspect.IntType: NUMBERS, inspect.NoneType: st.none()}
    return simple.get(type(kind), st.booleans())


def records(kind, root):
    required = {field.name: values(field.type, root) for field in kind.fields if field.required}
    optional = {field.name: values(field.type, root) for field in kind.fields if not field.required}
    return st.fixed_dictionaries({"method": st.just(kind.tag), **required}, optional=optional)


@st.composite
def requests(draw, root):
    kind = inspect.type_info(draw(st.sampled_from(get_args(messages.AnyRequest))))
    request = draw(records(kind, root))
    if draw(st.integers(0, 3)) == 3:
        request[draw(st.sampled_from([field.name for field in kind.fields] or ["extra"]))] = draw(
            JUNK
        )
    # Well-formed, these would rightly end the daemon or settle the changes.
    if kind.cls is messages.Unmount:
        request["extra"] = True
    elif "dry_run" in kind.cls.__struct_fields__:
        request["dry_run"] = True
    if isinstance(request.get("directory"), str):
        request["directory"] = f"{root}/project/{request['directory'].lstrip('/')}"
    return request


def framed(text, payload):
    return wire.HEADER.pack(wire.MAGIC, len(text), len(payload)) + text + payload


def frames(root):
    encoded = (requests(root) | requests(root) | JUNK).map(lambda value: json.dumps(value).encode())
    return st.builds(framed, encoded | encoded | st.binary(max_size=20), st.binary(max_size=9))


def endings(root):
    """Bytes that are no whole frame."""
    sizes = st.sampled_from([1, wire.MAX_REQUEST, wire.MAX_REQUEST + 1, (1 << 32) - 1])
    payloads = st.sampled_from([0, wire.MAX_PAYLOAD, wire.MAX_PAYLOAD + 1, (1 << 64) - 1])
    return st.one_of(
        st.binary(max_size=40),
        st.builds(wire.HEADER.pack, st.just(wire.MAGIC), sizes, payloads),
        st.builds(lambda frame, cut: frame[: cut % len(frame)], frames(root), st.integers(0, 200)),
    )


def read_answer(stream):
    text_size, payload_size = wire.sizes(stream.read(wire.HEADER.size))
    answer = json.loads(stream.read(text_size))
    assert len(stream.read(payload_size)) == payload_size
    return read_answer(stream) if "started" in answer else answer


@pytest.mark.timeout(180 + CAMPAIGN)
def test_daemon_survives_any_conversation(workspace, project, mode):
    baseline, root = snapshot(project), workspace.root
    workspace.mode = mode
    view = workspace.mount()
    (view.path / "README.md").write_text("pending")
    view.cowfs("checkpoint", "kept")
    (view.path / "src/app.py").unlink()
    (directory,) = (workspace.state_dir / "views").iterdir()
    pid, beside = view.status()["pid"], sorted(os.listdir(root))

    @settings(
        max_examples=CAMPAIGN or 100,
        derandomize=not CAMPAIGN,
        database=None,
        phases=[Phase.generate],  # Examples share the view, so shrinking would mislead.
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(st.lists(frames(root), max_size=6), endings(root), st.booleans())
    def converse(whole, ending, listens):
        with socket.socket(socket.AF_UNIX) as client, client.makefile("rb") as stream:
            with channel.address(str(directory)) as address:
                client.connect(address)
            for frame in whole[: None if listens else -1]:
                client.sendall(frame)
                answer = read_answer(stream)
                assert "result" in answer or "internal" not in answer["error"]["message"], answer
            with suppress(ConnectionError):
                client.sendall(ending if listens else b"".join(whole[-1:]))
                if listens:
                    client.shutdown(socket.SHUT_WR)
                    stream.read()

    converse()
    assert view.status()["pid"] == pid
    assert sorted(os.listdir(root)) == beside
    assert view.changes().items() >= {"README.md": "modified", "src/app.py": "deleted"}.items()
    assert (view.path / "README.md").read_text() == "pending"
    view.assert_abort_restores(baseline, "--all")
