"""From a request's parameters to a function's arguments, by the function's own signature."""

import inspect
from collections import abc
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from msgspec import Struct, ValidationError, convert

from cowfs.api.commands import Grants
from cowfs.api.rpc.contents import Encoding
from cowfs.api.rpc.faults import ProtocolError

_LARGEST_NUMBER = 1 << 62
_NAMES: dict[object, str] = {
    NoneType: "null",
    bool: "a boolean",
    int: "a whole number",
    float: "a number",
    str: "a string",
    bytes: "a string in the request's encoding",
    abc.Iterable: "a list",
    abc.Sequence: "a list",
    abc.Mapping: "an object",
}


class Parameter(Struct, frozen=True):
    keyword: str
    hint: object
    is_required: bool


def arguments(
    function: Callable[..., object], given: Mapping[str, object], encoding: Encoding
) -> dict[str, Any]:
    known, found = of(getattr(function, "__func__", function)), {}
    for name, value in given.items():
        if name not in known:
            hint = f"it takes {', '.join(known) or 'none of its own'}"
            raise ProtocolError("invalid-params", f"unknown parameter {name[:60]!r}", hint=hint)
        try:
            found[known[name].keyword] = _converted(value, known[name].hint, encoding)
        except ValueError:
            wanted = " or ".join(dict.fromkeys(_descriptions(known[name].hint)))
            raise ProtocolError("invalid-params", f"`{name}` must be {wanted}") from None
    if missing := [name for name, each in known.items() if each.is_required and name not in given]:
        raise ProtocolError("invalid-params", f"`{missing[0]}` is missing")
    return found


@cache
def of(function: Callable[..., object]) -> dict[str, Parameter]:
    """Those that JSON can express, by their names in a request."""
    found = []
    for name, each in inspect.signature(function).parameters.items():
        if each.kind is each.VAR_KEYWORD:
            found += [Parameter(*grant, False) for grant in Grants.__annotations__.items()]
        elif name != "state_dir" and set(_descriptions(each.annotation)) - {"null"}:
            found.append(Parameter(name, each.annotation, each.default is each.empty))
    return {each.keyword.removesuffix("_"): each for each in found}


def _choices(hint: object) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def _descriptions(hint: object) -> list[str]:
    found = []
    for choice in _choices(hint):
        kind = get_origin(choice) or choice
        if kind is Literal:
            found += [str(each).lower() for each in get_args(choice)]
        elif kind in _NAMES:
            found.append(_NAMES[kind])
        elif isinstance(kind, type) and issubclass(kind, Struct):
            found.append(f"an object of {', '.join(kind.__struct_fields__)}")
    return found


def _converted(value: object, hint: object, encoding: Encoding) -> object:
    for choice in _choices(hint):
        kind, inner = get_origin(choice) or choice, get_args(choice)
        match value:
            case _ if kind is Literal:
                if any(type(value) is type(each) and value == each for each in inner):
                    return value
            case str() if kind is bytes:
                return encoding.to_bytes(value)
            case list() if kind in (abc.Iterable, abc.Sequence):
                return [_converted(each, inner[0], encoding) for each in value]
            case dict() if kind is abc.Mapping:
                return {name: _converted(each, inner[1], encoding) for name, each in value.items()}
            case dict() if isinstance(kind, type) and issubclass(kind, Struct):
                with suppress(ValidationError):
                    return convert(value, kind)
            case int() | float() if not isinstance(value, bool):
                if kind in (float, type(value)) and abs(value) < _LARGEST_NUMBER:
                    return value
            case _ if kind is type(value):
                return value
    raise ValueError
