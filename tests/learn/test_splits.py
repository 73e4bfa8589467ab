import numpy as np
import pytest

from pqdcore.learn.validation import folds, holdout


def test_folds_keep_the_classes_in_proportion():
    labels = np.repeat(["a", "b", "c"], [50, 10, 5])
    parts = folds(labels, np.arange(65), 5, seed=0)
    assert sorted(np.concatenate([held for _, held in parts])) == list(range(65))
    assert all(np.unique(labels[held], return_counts=True)[1].tolist() == [10, 2, 1] for _, held in parts)
    assert not np.array_equal(parts[0][1], folds(labels, np.arange(65), 5, seed=1)[0][1])


@pytest.mark.parametrize("seed", range(40))
def test_groups_stay_whole_and_training_has_every_class(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(4, size=14)
    groups = rng.integers(rng.integers(1, 9), size=14)
    for known, held in folds(labels, groups, 3, seed):
        assert len(known) + len(held) == 14
        assert not set(groups[known]) & set(groups[held])
        assert set(labels[known]) == set(labels)


def test_holdout_takes_its_share_or_falls_back_on_every_row():
    labels = np.repeat([0, 1], 20)
    assert [len(part) for part in holdout(labels, np.arange(40), 0.25, 0)] == [30, 10]
    assert [len(part) for part in holdout(labels, labels, 0.25, 0)] == [40, 40]
