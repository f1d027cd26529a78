"""Uses the frames that UBIPr's annotations name, to find files that are filed under the wrong person.

Each person was shot in one run of frame numbers, in one day's folder.
"""

import bisect
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

_LONGEST_GAP = 20  # Frames that may have been deleted within a run.
_LEAST_RUN = 3  # Frames. Fewer do not show where a person was shot.
_NEIGHBOURS = 3  # On each side.


class Frame(NamedTuple):
    """One photograph, which both its eyes' files name."""

    folder: str
    number: int


def frame_of(fields: Mapping[str, str]) -> Frame | None:
    number = re.search(r"(\d{1,9})\D*$", fields.get("filename", "").rpartition(".")[0])
    folder = fields.get("currentdir", "")
    return Frame(folder, int(number[1])) if number and folder else None


def misfiled_frames(frames: Mapping[str, set[Frame]]) -> dict[tuple[str, Frame], str]:
    """Given each person's frames, return why each (person, frame) that lies outside their runs does so."""
    owners = defaultdict(set)
    for person, own in frames.items():
        for frame in own:
            owners[frame].add(person)
    in_order = sorted(owners)

    def neighbours(frame: Frame) -> tuple[list[Frame], list[Frame]]:
        place = bisect.bisect_left(in_order, frame)
        return in_order[max(0, place - _NEIGHBOURS) : place], in_order[place + 1 : place + 1 + _NEIGHBOURS]

    def support(person: str, frame: Frame) -> int:
        """How many of the frames nearest to one are a person's."""
        return sum(person in owners[other] for side in neighbours(frame) for other in side if _is_near(other, frame))

    reasons = {}
    for person, own in frames.items():
        in_runs = {frame for run in _runs(own) if len(run) >= _LEAST_RUN for frame in run}
        for frame in own if in_runs else ():
            # Another person has a claim if they have this frame too, or those on both its sides.
            before, after = neighbours(frame)
            around = owners[before[-1]] & owners[after[0]] if before and after else set()
            to_beat = max(_NEIGHBOURS - 1, support(person, frame))
            rivals = [other for other in owners[frame] | around if support(other, frame) > to_beat]
            if rivals:
                reasons[person, frame] = f"frame {frame.number} lies among those of person {min(rivals)}"
            elif frame not in in_runs:
                reasons[person, frame] = f"frame {frame.number} lies outside the runs in which person {person} was shot"
    return reasons


def _is_near(one: Frame, other: Frame) -> bool:
    return one.folder == other.folder and abs(one.number - other.number) <= _LONGEST_GAP


def _runs(frames: Iterable[Frame]) -> list[list[Frame]]:
    runs: list[list[Frame]] = []
    for frame in sorted(frames):
        if not (runs and _is_near(runs[-1][-1], frame)):
            runs.append([])
        runs[-1].append(frame)
    return runs
