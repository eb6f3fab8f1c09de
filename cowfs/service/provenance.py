"""What the tests have run for each system, and what not. docs/platforms.md says the same."""

from msgspec import Struct


class Provenance(Struct, frozen=True):
    system: str
    run: str
    not_run: str


SYSTEMS = (
    Provenance(
        "linux",
        "the whole suite on real native mounts; the contract suite with pyfuse3, with refuse on "
        "libfuse 2, and in copy and git mode; bubblewrap and podman",
        "docker; any machine but Debian 12 on x86-64 with Linux 7.3 and Python 3.11",
    ),
    Provenance(
        "macos",
        "on Linux only: its adapter on libfuse 2, its other modules over a stand-in for Darwin's "
        "C library, and its Seatbelt profile through a model",
        "macOS itself, macFUSE, APFS and Seatbelt",
    ),
    Provenance(
        "windows",
        "under Wine only: the engine, copy mode and the command line, and its adapter driven by "
        "WinFsp's documented calls",
        "Windows itself, WinFsp, NTFS and PowerShell",
    ),
)

WINFSP_NOTICE = (
    "WinFsp - Windows File System Proxy, Copyright (C) Bill Zissimopoulos: "
    "https://github.com/winfsp/winfsp"
)
"""Its licence asks for this in the interface of a program that uses it."""
