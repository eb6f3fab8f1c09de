"""From the bytes of a settings file to its layer. Every error names the file and the line."""

import json
import re
import tomllib
from collections.abc import Iterator

from cowfs.errors import UsageError
from cowfs.service.config import keys
from cowfs.service.config.setting import Layer, Setting, Source
from cowfs.service.config.statements import ExcessError, Statement, statements
from cowfs.service.config.values import describe


def parse(content: bytes, path: str, source: Source) -> Layer:
    text = _decode(content, path)
    try:
        parts = statements(text)
        tomllib.loads(text)
    except ExcessError as excess:
        raise UsageError(f"{path}:{excess.line}: {excess.cause}") from None
    except tomllib.TOMLDecodeError as error:
        raise _broken(path, text, parts, str(error)) from None
    layer: Layer = {}
    heading = ""
    for part in parts:
        origin = f"{path}:{part.line}"
        if part.text.startswith("["):
            heading, alone = part.text, part.text
        else:
            alone = f"{heading}\n{part.text}"
        try:
            for key, raw in _assignments(tomllib.loads(alone)):
                layer[key] = Setting(keys.KEYS[key].kind.read(key, raw), source, origin)
        except UsageError as error:
            raise UsageError(f"{origin}: {error.message}", hint=error.hint) from None
    return layer


def _decode(content: bytes, path: str) -> str:
    # JSON comes in the same encodings, and tells them apart by the same marks.
    encoding = json.detect_encoding(content)
    try:
        return re.sub("\r\n?", "\n", content.decode(encoding))
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(encoding, "replace").count("\n") + 1
        raise UsageError(
            f"{path}:{line}: this is not valid {error.encoding.upper()}",
            hint="save the file as UTF-8",
        ) from None


def _broken(path: str, text: str, parts: list[Statement], message: str) -> UsageError:
    cause, _, place = message.rpartition(" (at ")
    found = re.match(r"line (\d+)", place)
    # At the end of the document, the fault lies with the statement that was never finished.
    line = int(found[1]) if found else parts[-1].line if parts else 1
    culprit = text.split("\n")[line - 1].strip()
    hint = None
    if re.fullmatch(r"[^=]+=\s*\[?\s*[^\s\"'\[].*", culprit[:200]) and "overwrite" not in cause:
        hint = 'text goes in straight quotes, as in mode = "private" or quota = "20G"'
    cause = cause.replace("Cannot overwrite a value", "this key is set twice")
    return UsageError(
        f"{path}:{line}: {cause[:1].lower()}{cause[1:200]}, in {describe(culprit)}", hint=hint
    )


def _assignments(table: dict[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, raw in table.items():
        key = prefix + name
        if "." in name:
            raise UsageError(
                f"unknown setting {describe(name)}", hint="write a dotted key without quotes"
            )
        if key in keys.KEYS:
            yield key, raw
        elif key not in keys.TABLES:
            raise keys.unknown(key)
        elif isinstance(raw, dict):
            yield from _assignments(raw, f"{key}.")
        else:
            member = next(known for known in keys.KEYS if known.startswith(f"{key}."))
            raise UsageError(
                f"{key} is a table, not {describe(raw)}",
                hint=f"write [{key}], and below it keys such as `{member.partition('.')[2]}`",
            )
