"""Truncated or mutated files end in a recording or a PQDError, within a cap on memory."""

import random
import tracemalloc

import numpy as np
import pytest

from pqdcore.errors import PQDError
from pqdcore.io import read

pytestmark = pytest.mark.filterwarnings("error")
TRIALS = 60
FIELDS = [
    b"",
    b"0",
    b"-1",
    b"1e308",
    b"1e-300",
    b"0.001",
    b"nan",
    b"9999999999",
    b"x",
    b"1,1",
    b"\n",
    b"\xff",
]


def damage(content, rng):
    at = rng.randrange(len(content))
    match rng.randrange(5):
        case 0:
            return content[:at]
        case 1:
            return content[:at] + content[at + rng.randrange(1, 200) :]
        case 2:
            return content[:at] + rng.randbytes(size := rng.choice([1, 4, 300])) + content[at + size :]
        case 3:
            return content[:at] + content[rng.randrange(len(content)) :]
    lines = [line.split(b",") for line in content.split(b"\n")]
    fields = rng.choice(lines)
    fields[rng.randrange(len(fields))] = rng.choice(FIELDS)
    return b"\n".join(b",".join(fields) for fields in lines)


@pytest.mark.parametrize("kind", ["ASCII", "BINARY", "FLOAT32"])
@pytest.mark.parametrize("rates", [[(1600, 80)], [(0, 80)], [(1600, 30), (50, 40), (800, 80)]])
def test_result_or_refusal(record, kind, rates):
    rng = random.Random(f"{kind}{rates}")
    made = record(np.arange(80) / 1600, kind=kind, rates=rates)
    intact = {path: path.read_bytes() for path in (made.pair(), made.folder / "r.dat", made.combined())}
    refused = 0
    tracemalloc.start()
    try:
        for _ in range(TRIALS):
            path = rng.choice(list(intact))
            path.write_bytes(damage(intact[path], rng))
            try:
                assert not np.isinf(read(path).samples).any()
            except PQDError:
                refused += 1
            path.write_bytes(intact[path])
        assert tracemalloc.get_traced_memory()[1] < 250e6
    finally:
        tracemalloc.stop()
    assert 0 < refused < TRIALS


@pytest.mark.parametrize("kind", ["ASCII", "BINARY"])
def test_truncated_data_is_never_misread(record, kind):
    made = record(kind=kind, statuses=0)
    data = made.data()
    for size in random.Random(0).sample(range(40, len(data) - 40), 40):
        samples = read(made.pair(data=data[:size])).samples
        assert ((samples == made.volts) | np.isnan(samples)).all()
        assert np.isfinite(samples[:, 0]).all()
