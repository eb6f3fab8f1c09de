"""What a view promises about its store, and what it forbids."""

from msgspec import Struct

from cowfs.engine.rules.statement import NO_RULES, Rules


class Terms(Struct, frozen=True, kw_only=True):
    durability: str = "fast"
    group_commit_ms: int = 0
    """How long a mutation waits for others to share its barrier."""
    quota: int | None = None
    """The bytes of file data that pending changes may keep in the store; None for the default."""
    history_count: int = 128
    history_days: float = 30
    history_bytes: int = 1 << 30
    """The bounds on the commits and aborts that can be undone."""
    volatile: tuple[str, ...] = ()
    """Patterns for more paths whose outside edits need no protection."""
    rules: Rules = NO_RULES

    @property
    def strict(self) -> bool:
        return self.durability == "strict"


DEFAULT = Terms()
