"""The methods that can be stopped while at work are those with a `cancel` parameter."""

import inspect
import threading
from collections.abc import Callable
from functools import cache


def keywords(
    function: Callable[..., object], cancel: threading.Event
) -> dict[str, threading.Event]:
    return {"cancel": cancel} if _takes_it(getattr(function, "__func__", function)) else {}


@cache
def _takes_it(function: Callable[..., object]) -> bool:
    return "cancel" in inspect.signature(function).parameters
