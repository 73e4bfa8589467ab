import threading

import pytest

from pqdcore._utils.parallel import run_blocks


@pytest.mark.parametrize("workers", [1, 2, 5])
@pytest.mark.parametrize(("count", "block"), [(0, 4), (1, 4), (23, 4), (3, 0)])
def test_blocks_cover_each_item_once(count, block, workers):
    parts = []
    run_blocks(lambda part: parts.append(range(count)[part]), count, block=block, workers=workers)
    assert sorted(item for part in parts for item in part) == list(range(count))
    assert all(1 <= len(part) <= max(block, 1) for part in parts)


def test_workers_run_at_once_and_end_with_the_call():
    before, both = threading.active_count(), threading.Barrier(2)
    run_blocks(lambda _: both.wait(timeout=30), 2, block=1, workers=2)
    assert threading.active_count() == before
