"""The trials of a split, and the form that a matcher takes for them."""

from periroi.errors import PeriroiError
from periroi.experiment import Experiment, Splits
from periroi.matchers import Matcher
from periroi.scoring.trials import Trials, closed_trials, listed_trials, open_trials


def trials_of(experiment: Experiment, splits: Splits, split: str) -> Trials:
    """The split's own rows come last."""
    if experiment.listed is not None and split == "test":
        return listed_trials(splits[split], experiment.listed)
    if experiment.world == "open":
        return open_trials(splits[split], experiment.seed)
    if "train" not in splits:
        raise PeriroiError(f"{experiment.folder} is a closed world without train.csv, which holds its classes.")
    return closed_trials(splits["train"], splits[split], experiment.classes)


def matcher_for(matcher: Matcher, experiment: Experiment, splits: Splits) -> Matcher:
    return matcher.among(splits["train"], experiment.classes) if experiment.world == "closed" else matcher
