"""How much an eye resembles other people. Strangers score high where many look alike, so the threshold rises there."""

import functools
from typing import Self

import msgspec
import numpy as np

from periroi.scoring.decisions import ENOUGH_PEOPLE, stretched
from periroi.scoring.scorer import unit

_MOST_PEOPLE = 300
_SHARE = 0.05  # An eye's nearness is its likeness to the member whom this share of the cohort equals or beats.
_LEAST_RANK = 3  # The nearest may be the eye's own person.


class Cohort(msgspec.Struct, frozen=True, dict=True):
    """The unit mean embeddings of some `people`, right eye then left, as float16. Too few make an empty cohort."""

    people: int
    means: bytes

    @classmethod
    def of(cls, embeddings: np.ndarray, person: np.ndarray, left: np.ndarray) -> Self:
        """`person` numbers each row's person, from 0."""
        members = _members(person)
        means = np.zeros((len(members), 2, embeddings.shape[1]), "<f2")
        for place, member in enumerate(members):
            own = person == member
            for side in 0, 1:
                rows = own & (left == side)
                means[place, side] = unit(embeddings[rows if rows.any() else own].mean(axis=0, keepdims=True))
        return cls(len(members), means.tobytes())

    def nearness(self, embeddings: np.ndarray) -> np.ndarray:
        """Return each eye's nearness to the cohort."""
        if not self.people:
            return np.zeros(len(embeddings), np.float32)
        return np.sort(self._likeness(embeddings))[:, -self._rank]

    def nearness_as_strangers(self, embeddings: np.ndarray, person: np.ndarray) -> np.ndarray:
        """For the rows that made the cohort, return a matrix of rows by people.

        It holds the nearness that a row would have if neither its own person nor that other one were a member.
        """
        likeness = np.full((len(person), person.max() + 1), -np.inf, np.float32)
        if not self.people:
            return np.zeros_like(likeness)
        likeness[:, _members(person)] = self._likeness(embeddings)
        likeness[np.arange(len(person)), person] = -np.inf
        ranked = np.sort(likeness)
        at_rank = ranked[:, -self._rank, None]
        next_below = ranked[:, -self._rank - 1, None]
        return np.where(likeness >= at_rank, next_below, at_rank)

    @property
    def _rank(self) -> int:
        return max(_LEAST_RANK, round(_SHARE * self.people))

    @functools.cached_property
    def _matrix(self) -> np.ndarray:
        return np.frombuffer(self.means, "<f2").astype(np.float32).reshape(2 * self.people, -1)

    def _likeness(self, embeddings: np.ndarray) -> np.ndarray:
        """Return the stretched cosine of each eye with the nearer of each member's two."""
        cosines = (embeddings @ self._matrix.T).reshape(len(embeddings), self.people, 2)
        return stretched(cosines.max(axis=2))


def _members(person: np.ndarray) -> np.ndarray:
    """Choose people evenly from all."""
    people = int(person.max()) + 1
    size = min(people, _MOST_PEOPLE) if people >= ENOUGH_PEOPLE else 0
    return np.linspace(0, people - 1, size).round().astype(int)
