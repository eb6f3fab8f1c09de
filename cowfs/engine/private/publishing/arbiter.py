"""Who wins a path that both sides changed."""

from cowfs.engine.conventions import Conventions
from cowfs.engine.private.publishing import reasons
from cowfs.engine.private.publishing.actions import Actions, Clash
from cowfs.engine.rulings import Rulings
from cowfs.results import Side


class Arbiter:
    def __init__(
        self, conventions: Conventions, rulings: Rulings, side: Side | None, actions: Actions
    ) -> None:
        self._conventions = conventions
        self._rulings = rulings
        self._side = side
        self._actions = actions

    def is_withheld(self, path: bytes) -> bool:
        if path in self._rulings.theirs:
            self._actions.adjusted.append(path)
            return True
        return False

    def is_imposed(self, path: bytes) -> bool:
        return path in self._rulings.ours or self._conventions.is_volatile(path)

    def ours_wins(self, clash: Clash) -> bool:
        """Notes the conflict, unless a rule or the user's choice of side settles it."""
        possible = clash.reason not in (reasons.BROKEN, reasons.MARKERS, reasons.IN_THE_WAY)
        if self.is_imposed(clash.path):
            wins = possible
        else:
            wins = possible and self._side == "ours"
            settled = wins or self._side == "theirs"
            (self._actions.settled if settled else self._actions.conflicts).append(clash)
        if not wins:
            self._actions.adjusted.append(clash.path)
        return wins
