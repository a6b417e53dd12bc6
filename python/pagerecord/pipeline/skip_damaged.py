"""The user's leave to pass over damaged rows. It holds for the whole pipeline, wherever it stands."""

from __future__ import annotations

from .node import Elements, Node, Run
from .plan import Plan, State


class SkipDamaged(Node):
    name = "skip_damaged"

    def __init__(self, source: Node) -> None:
        super().__init__(source)
        self.after_prefetch = source.after_prefetch

    def settings(self, exact: bool) -> None:
        """So a run that stopped at a damaged row can be resumed with this added."""
        return None

    def plan(self, run: Run) -> Plan:
        return self.source.plan(run)

    def stream(self, run: Run, state: State) -> Elements:
        return self.source.open(run, state)
