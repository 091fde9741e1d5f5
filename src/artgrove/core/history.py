"""What the commands have recorded of a model: how it scored, and each update."""

import json
from dataclasses import dataclass, replace
from typing import Any

from artgrove.kernels.checks import require


@dataclass(frozen=True)
class History:
    """Scores are JSON text, so that a new kind of score needs no new file format."""

    held_out: str = "null"
    updates: tuple[str, ...] = ()
    positive: str | None = None  # of two classes, the one that a threshold is for

    @classmethod
    def of(cls, score: dict[str, Any] | None, positive: str | None) -> "History":
        return cls(json.dumps(score), (), positive)

    def with_update(self, update: dict[str, Any]) -> "History":
        return replace(self, updates=(*self.updates, json.dumps(update)))

    def as_values(self) -> dict[str, Any]:
        return {"held_out": json.loads(self.held_out), "updates": [*map(json.loads, self.updates)]}

    def check(self) -> None:
        score, updates = self.as_values().values()
        require(all(isinstance(one, dict) for one in [score or {}, *updates]), "history")
