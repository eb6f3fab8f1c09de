"""What the tools have in common. A tool's fields and docstring are what the model reads."""

from typing import TYPE_CHECKING, ClassVar, Literal

from msgspec import Struct

from cowfs.api.twins import AsyncProcess, AsyncView

if TYPE_CHECKING:
    from cowfs.api.commands import Grants


class Bench(Struct, frozen=True, kw_only=True):
    """What the person has set up. `most` bounds a result, and `timeout` is a command's usual."""

    view: AsyncView
    most: int
    timeout: float
    grants: "Grants"
    processes: list[AsyncProcess] = []


class Tool(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    effect: ClassVar[Literal["reads", "adds", "changes", "runs"]] = "changes"

    async def run(self, bench: Bench) -> str:
        raise NotImplementedError
