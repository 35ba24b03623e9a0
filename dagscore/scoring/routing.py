"""The sample that scores a family, and the sample size that applies to an edge."""

from collections.abc import Sequence
from dataclasses import replace

from dagscore.data.dataset import Dataset
from dagscore.data.effective_size import IncompleteSample, compute_effective_size, resize_sample
from dagscore.data.sample import Sample
from dagscore.graphs.dags import Dag


def select_test_sample(
    dataset: Dataset, child: int, parent: int, given: Sequence[int]
) -> tuple[Sample, float] | None:
    """Return `child`'s sample and the effective n of its partial correlation with `parent`.

    Return None if `child` was set in every row.
    """
    if (index := dataset.sample_indices[child]) < 0:
        return None
    is_between = not dataset.group_level.isdisjoint((child, parent))
    sample = dataset.samples[-1 if is_between else index]
    return sample, compute_effective_size(sample, child, parent, given)


def resize_for_candidates(dataset: Dataset, dags: Sequence[Dag]) -> Dataset:
    """Give each sample with missing values the smallest effective n of an edge that `dags` dispute.

    One size then suits every Bayes factor among `dags`, so no edge needs a penalty.
    """
    if not any(isinstance(sample, IncompleteSample) for sample in dataset.samples):
        return dataset
    sizes: list[list[float]] = [[] for _ in dataset.samples]
    for node, index in enumerate(dataset.sample_indices):
        parent_sets = [set(parents) for parents in {dag[node] for dag in dags}]
        union = set.union(*parent_sets)
        for parent in union - set.intersection(*parent_sets) if index >= 0 else ():
            given = sorted(union - {parent})
            sizes[index].append(compute_effective_size(dataset.samples[index], node, parent, given))
    samples = (
        resize_sample(sample, min(each, default=sample.n))
        for sample, each in zip(dataset.samples, sizes, strict=True)
    )
    return replace(dataset, samples=tuple(samples))
