"""What a training tells of itself."""

from typing import NamedTuple


class Epoch(NamedTuple):
    """An epoch's mean loss, and then the error on val. `kind` groups the steps that compete."""

    kind: str
    step: str
    number: int
    loss: float
    val: float | None


class Status(NamedTuple):
    """How far a task is. `total` is an upper bound where val can stop it early. `ended` is an epoch that just did."""

    task: str
    done: int
    total: int
    ended: Epoch | None = None
