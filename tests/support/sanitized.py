"""Run a command with the C extension under ASan and UBSan. Any report in any process fails it.

    python -m tests.support.sanitized COMMAND...

The instrumented copy lies in a temporary directory, which PYTHONPATH puts before the real one.
"""

import os
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Mapping
from pathlib import Path

from tests.support.compiling import shared_library
from tests.support.unprivileged import CHECKOUT


def build(directory: Path) -> None:
    package = directory / "cowfs_linux"
    package.mkdir()
    sources = CHECKOUT / "platform/linux/cowfs_linux"
    for module in (*sources.glob("*.py"), *(init.parent for init in sources.glob("*/__init__.py"))):
        (package / module.name).symlink_to(module)
    shared_library(
        package / f"_native{sysconfig.get_config_var('EXT_SUFFIX')}",
        *("-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"),
        *("-U_FORTIFY_SOURCE", "-Wl,--wrap=read", f"-I{sysconfig.get_path('include')}"),
        *sorted((CHECKOUT / "native").glob("*.c")),
        Path(__file__).with_name("poisoning.c"),
    )


def environment(built: Path, reports: Path, inherited: Mapping[str, str]) -> dict[str, str]:
    runtime = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()
    return {
        **inherited,
        "PYTHONPATH": os.pathsep.join(filter(None, [str(built), inherited.get("PYTHONPATH")])),
        "PYTHONMALLOC": "malloc",
        "LD_PRELOAD": runtime,
        # Python leaks by design, and the writers of some tests expect SIGBUS.
        "ASAN_OPTIONS": f"log_path={reports}/report:detect_leaks=0:handle_abort=1:handle_sigbus=0",
        # Beside ASan, UBSan writes only to stderr. Aborting makes ASan file a report too.
        "UBSAN_OPTIONS": f"log_path={reports}/report:abort_on_error=1:print_stacktrace=1",
    }


def findings(reports: Path) -> str:
    return "".join(path.read_text(errors="replace") for path in sorted(reports.glob("report.*")))


def main(command: list[str]) -> int:
    with tempfile.TemporaryDirectory(prefix="cowfs-sanitized-") as name:
        built, reports = Path(name), Path(name, "reports")
        build(built)
        reports.mkdir()
        # Some tests run as another user.
        built.chmod(0o755)
        reports.chmod(0o1777)
        status = subprocess.run(command, env=environment(built, reports, os.environ)).returncode
        if found := findings(reports):
            print(found, "error: the sanitizers made the reports above", sep="\n", file=sys.stderr)
        return status or bool(found)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
