"""Small packages for pip and npm, so that no test needs a registry."""

import json
import tarfile
import zipfile
from io import BytesIO


def wheel(directory, name):
    """It has a module and a command of that name, which prints the module's path."""
    info = f"{name}-1.0.dist-info"
    files = {
        f"{name}.py": "def main():\n    print(__file__)\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
        f"{info}/RECORD": "",
    }
    path = directory / f"{name}-1.0-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for member, text in files.items():
            archive.writestr(member, text)
    return path


def tarball(directory, name):
    """Its install script leaves a file in the project."""
    scripts = {"postinstall": 'touch "$INIT_CWD/installed"'}
    manifest = {"name": name, "version": "1.0.0", "bin": "index.js", "scripts": scripts}
    files = {"package.json": json.dumps(manifest), "index.js": f"console.log('{name}')"}
    path = directory / f"{name}.tgz"
    with tarfile.open(path, "w:gz") as archive:
        for member, text in files.items():
            entry = tarfile.TarInfo(f"package/{member}")
            entry.size = len(text)
            archive.addfile(entry, BytesIO(text.encode()))
    return path
