"""Reading a settings file, however it was saved, and refusing a broken one."""

import os
import re
from pathlib import Path

import pytest

from cowfs.engine.terms import DEFAULT
from cowfs.service.config.keys import KEYS, spell

CLEAN = """\
mode = "private"   # it's a [comment]
durability = "strict"
isolation = "bubblewrap"
provider = "native"
from = "Base@Émile"
group_commit_ms = 5
quota = "2g"
history = { count = 7, age = "12h", size = 4096 }
unenforced = "warn"
[review]
mode = "risky"

[filesystem]
allow_write = ["."]
deny_write = [
    ".github/**",  # ]
]
deny_read = ["~/.ssh", '''.env''']
allow_read = []
volatile = [".Turbo"]

[env]
allow = ["CI"]

[network]
mode = "deny"
allow = ["*.example.org"]
deny = []

[container]
image = "debian:12"
engine = "podman"
memory = "2g"
cpus = 1.5
pids = 64
"""
SHOUTED = re.sub(
    r'"(private|strict|native|2g|12h|risky|deny|\*\.ex.*g)"', lambda m: m[0].upper(), CLEAN
)
SAVED = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": f"\ufeff{CLEAN}".encode("utf-16-be"),
    "capitals": SHOUTED.encode(),
    "no final newline": CLEAN.rstrip().encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_key_is_read_however_the_file_was_saved(files, config, form):
    files.user.write_bytes(SAVED[form])
    found = {
        key: (setting["value"], int(setting["origin"].removeprefix(f"{files.user}:")))
        for key, setting in config()["settings"].items()
    }
    assert found == {
        "mode": ("private", 1),
        "durability": ("strict", 2),
        "isolation": ("bubblewrap", 3),
        "provider": ("native", 4),
        "from": ("Base@Émile", 5),
        "group_commit_ms": (5, 6),
        "quota": (2 << 30, 7),
        "history.count": (7, 8),
        "history.age": (0.5, 8),
        "history.size": (4096, 8),
        "unenforced": ("warn", 9),
        "review.mode": ("risky", 11),
        "filesystem.allow_write": (["."], 14),
        "filesystem.deny_write": ([".github/**"], 15),
        "filesystem.deny_read": (["~/.ssh", ".env"], 18),
        "filesystem.allow_read": ([], 19),
        "filesystem.volatile": ([".Turbo"], 20),
        "env.allow": (["CI"], 23),
        "network.mode": ("deny", 26),
        "network.allow": (["*.example.org"], 27),
        "network.deny": ([], 28),
        "container.image": ("debian:12", 31),
        "container.engine": ("podman", 32),
        "container.memory": (2 << 30, 33),
        "container.cpus": (1.5, 34),
        "container.pids": (64, 35),
    }


BROKEN = [
    (b"mode = private", 2, "invalid value.*straight quotes"),
    (b'mode = "private\nquota = 1', 2, "illegal character"),
    (b'[env]\nallow = [\n"CI",\n', 3, "invalid value"),
    (b'mode = "auto"\nmode = "auto"\n', 3, "set twice"),
    (b"# caf\xe9", 2, "not valid UTF-8"),
    (b'durabilty = "fast"', 2, "unknown setting 'durabilty'.*mean `durability`"),
    (b'Mode = "auto"', 2, "mean `mode`"),
    (b'[review]\n\nmdoe = "task"', 4, "mean `review.mode`"),
    (b'[review]\ndurability = "fast"', 3, "mean `durability`.*above the first"),
    (b'volatile = ["x"]', 2, "mean `filesystem.volatile`"),
    (b"[netwrok]", 2, "mean `network`"),
    (b"[[review]]", 2, "review is a table, not a list"),
    (b'review = "tool"', 2, "review is a table"),
    (b'"review.mode" = "tool"', 2, "without quotes"),
    (b"[mode]", 2, "not a table"),
    (b"mode = true", 2, "not true"),
    (b'mode = "privat"', 2, "unknown mode 'privat'.*choose from"),
    (b"group_commit_ms = true", 2, "takes 0 to 1000"),
    (b"quota = -1", 2, "cannot be a quota"),
    (b"history.age = nan", 2, "length of time"),
    (b'history.age = "3m"', 2, "length of time"),
    (b'from = "../x"', 2, "takes VIEW"),
    (b'env.allow = "CI"', 2, "takes a list"),
    (b"filesystem.deny_read = [1]", 2, "1 is not one"),
    (b'filesystem.volatile = ["."]', 2, "inside the project"),
    (b'filesystem.volatile = ["a/../b"]', 2, "inside the project"),
    (b"mode = " + b"[" * 30_000, 2, "nested too deeply"),
    (b"a." * 30_000 + b"a = 1", 2, "nested too deeply"),
    (b"quota = " + b"9" * 30_000, 2, "too long"),
]


@pytest.mark.parametrize(("text", "line", "cause"), BROKEN, ids=[case[2] for case in BROKEN])
def test_a_broken_file_names_file_line_and_cause(files, config, text, line, cause):
    files.project.write_bytes(b"# mode = 1\n" + text)
    error = config(code=2)
    assert error["message"].startswith(f"{files.project}:{line}: ")
    assert re.search(cause, f"{error['message']} {error['hint']}")


def huge(path):
    path.touch()
    os.truncate(path, 1 << 40)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (os.mkfifo, "a FIFO"),
        (os.mkdir, "a directory"),
        (huge, "too large"),
        (lambda path: path.symlink_to("README.md"), "a symlink"),
    ],
)
def test_what_is_no_settings_file_is_refused(files, config, make, cause):
    make(files.project)
    assert config(code=2)["message"].startswith(f"{files.project} is {cause}")


def test_the_users_file_may_be_a_symlink_named_config_toml(workspace, config, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(workspace.root))
    (workspace.root / "cowfs").mkdir()
    (workspace.root / "dotfile").write_text('mode = "private"')
    (workspace.root / "cowfs/config.toml").symlink_to("../dotfile")
    assert config("mode")["value"] == "private"
    (workspace.root / "cowfs/cowfs.toml").touch()
    assert "both" in config(code=2)["message"]


def test_the_defaults_are_the_engines():
    bounds = [KEYS[f"history.{key}"].default for key in ("count", "age", "size")]
    assert bounds == [DEFAULT.history_count, DEFAULT.history_days, DEFAULT.history_bytes]


@pytest.mark.parametrize(
    ("key", "text"), [("history.age", "90min"), ("history.age", "45d"), ("quota", "1536M")]
)
def test_a_value_is_shown_as_it_can_be_written(key, text):
    assert spell(key, KEYS[key].kind.read(key, text)) == text


def test_every_key_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    assert [key for key in KEYS if f"`{key}`" not in manual] == []
