"""A run of periroi's, as a method."""

from dataclasses import dataclass

from periroi.data.identity import same_people, same_photographs
from periroi.evaluation.attributes import attribute_results
from periroi.evaluation.leaks import refuse_leaks
from periroi.evaluation.methods.method import About, Method, Prepared, Split, Turn, ValThresholds
from periroi.matchers.extraction import prepare_trials
from periroi.protocols.loading import Protocol
from periroi.runs.run import Run


@dataclass(frozen=True, eq=False)
class RunMethod(Method):
    run: Run

    @property
    def fits(self) -> int:
        return len(self.run.fits)

    def check(self, turn: Turn) -> None:
        protocol = turn.test.protocol
        seen = self.run.seen.filter(repeat=str(self._fit(turn) + 1))
        refuse_leaks(self.run, seen, protocol, protocol.repeats[turn.test.repeat]["test"])

    def score_names(self, test: Split) -> tuple[str, ...]:
        matcher = self.run.fits[test.repeat % self.fits].matcher
        classes = sorted(set(test.trials.enrolled_classes))
        return (matcher.for_classes(classes) if classes else matcher).score_names

    def prepare(self, turn: Turn, split: Split) -> Prepared:
        matcher = self.run.fits[self._fit(turn)].matcher
        crops = self.run.crops(split.data, turn.workers)
        scorer, features = prepare_trials(matcher, crops, split.trials, turn.workers)
        described = split.data.rows.slice(len(split.trials.enrolled_classes))
        return Prepared(scorer, crops.files, attribute_results(described, matcher, features))

    def obstacle(self, turn: Turn, val: Split) -> str:
        train = self.run.seen.filter(repeat=str(self._fit(turn) + 1), split="train")
        rows = val.protocol.repeats[val.repeat]["val"]
        has_trained_people = val.protocol.world.tests_strangers and same_people(rows, train).height
        if has_trained_people or same_photographs(rows, train):
            return f"it was trained on some of {val.protocol.name}'s"
        return ""

    def about(self, test: Split) -> About:
        cut_again = test.data.needs_recut(self.run.roi)
        notes = self.run.notes
        if cut_again:
            notes.append("The eyes were cut again with its own region.")
        if self.run.roi is None or test.data.has_foreign_crops:
            notes.append(
                "periroi did not cut all the crops that it was fitted and tested on, "
                "so it cannot tell whether they are of one region."
            )
        return About("run", True, self.run.weights_hash, notes, cut_again, self.run.fits[0].matcher.history())

    def own_thresholds(self, turn: Turn) -> ValThresholds:
        fit = self._fit(turn)
        eers = self.run.record.val_eer if fit == 0 else {}
        return ValThresholds(self.run.fits[fit].thresholds, "the run's own val", eers)

    def is_at_home(self, protocol: Protocol) -> bool:
        return protocol.folder.resolve() == self.run.protocol

    def _fit(self, turn: Turn) -> int:
        return turn.number % self.fits
