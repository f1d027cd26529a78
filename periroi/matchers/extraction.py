"""Runs any matcher on any number of crops: in batches, on every core, and once where that is worth a cache."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import safetensors.numpy

from periroi.compute.parallel import map_threads
from periroi.data.crops import Crops
from periroi.io.files import digest, replacing, stamp_of
from periroi.io.outputs import Busy
from periroi.matchers.feature_cache import open_feature_cache
from periroi.matchers.interface import CLASS, EMBEDDING, Features, Matcher
from periroi.protocols.fusion import Scores
from periroi.protocols.trials import Trials
from periroi.scoring.scorer import Scorer, template_means

_BATCH = 64


def extract(matcher: Matcher, crops: Crops, workers: int | None) -> Features:
    """Return the features of all crops."""
    if matcher.cache_name:
        with suppress(Busy):  # While another command has the cache, this one does without.
            return _extract_uncached_crops(matcher, crops, workers)
    features: Features = {}
    for number, batch in enumerate(_batches(matcher, crops, workers)):
        for name, values in batch.items():
            if name not in features:
                features[name] = np.empty((len(crops), *values.shape[1:]), values.dtype)
            features[name][number * _BATCH : (number + 1) * _BATCH] = values
    return features


def extract_gallery(matcher: Matcher, crops: Crops, workers: int | None, name: str) -> Features:
    """Do as `extract` does, and keep the result until a crop changes. `name` must change with the matcher's weights."""
    if matcher.cache_name:
        return extract(matcher, crops, workers)
    stamps = [(file, left, stamp_of(file)) for file, left in zip(crops.files, crops.left.tolist(), strict=True)]
    key = digest(f"{crops.size} {stamps}".encode())
    path = crops.cache.entry(f"gallery-{name}.safetensors")
    with suppress(OSError, safetensors.SafetensorError), safetensors.safe_open(path, "np") as file:
        if file.metadata() == {"crops": key}:
            return {feature: file.get_tensor(feature) for feature in file.keys()}  # noqa: SIM118 (it is no mapping)
    features = extract(matcher, crops, workers)
    with suppress(OSError, safetensors.SafetensorError), replacing(path, durable=True) as partial:
        safetensors.numpy.save_file(features, partial, {"crops": key})
    return features


def take(features: Features, rows: np.ndarray) -> Features:
    return {name: values[rows] for name, values in features.items()}


def scorer_of(matcher: Matcher, probes: Features, references: Features | None = None, first_probe: int = 0) -> Scorer:
    """Score by row number. References are rows from 0, and probes from `first_probe`; by default they are the same."""

    def compare(probe_rows: np.ndarray, reference_rows: np.ndarray) -> Scores:
        some_probes = take(probes, probe_rows - first_probe)
        if references is None and np.array_equal(probe_rows, reference_rows):
            return matcher.compare(some_probes, some_probes)  # A symmetric comparator can then do half the work.
        return matcher.compare(some_probes, take(references or probes, reference_rows))

    return Scorer(matcher.score_names, compare)


def prepare_trials(matcher: Matcher, crops: Crops, trials: Trials, workers: int | None) -> tuple[Scorer, Features]:
    """Extract all that some trials compare. Return their scorer, and the features of all but a closed world's train."""
    enrolled = len(trials.enrolled_classes)
    if not enrolled:
        features = extract(matcher, crops, workers)
        return scorer_of(matcher, features, _enrolled(features, trials)), features
    names, numbers = np.unique(np.array(trials.enrolled_classes, object), return_inverse=True)
    references = extract(matcher, crops[:enrolled], workers) | {CLASS: numbers}
    classifier = matcher.for_classes(names.tolist())
    probes = extract(classifier, crops[enrolled:], workers)
    return scorer_of(classifier, probes, references, first_probe=enrolled), probes


def _enrolled(features: Features, trials: Trials) -> Features | None:
    """Return the references' features where they differ from the probes': a template's embedding is its mean."""
    if EMBEDDING not in features or not trials.averages_templates:
        return None
    return features | {EMBEDDING: template_means(features[EMBEDDING], trials.template)}


def _batches(matcher: Matcher, crops: Crops, workers: int | None) -> Iterator[Features]:
    return map_threads(lambda batch: matcher.extract(batch.pixels(), batch.left), crops.batches(_BATCH), workers)


def _extract_uncached_crops(matcher: Matcher, crops: Crops, workers: int | None) -> Features:
    """The cache is keyed by each crop's bytes and side, so it is never out of date."""
    keys = np.array([f"{crop} {left}" for crop, left in zip(crops.hashes(), crops.left.tolist(), strict=True)], object)
    width, height = crops.size
    with open_feature_cache(crops.cache.entry(f"{matcher.cache_name}-{width}x{height}")) as cache:
        missing = cache.missing(keys)
        for number, features in enumerate(_batches(matcher, crops[missing], workers)):
            cache.write(keys[missing[number * _BATCH : (number + 1) * _BATCH]], features)
        return cache.read(keys)
