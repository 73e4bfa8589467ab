"""Truncated or mutated PQDIF, WAV, NumPy and MAT files end in recordings or a PQDError, within caps."""

import random
import time
import tracemalloc

import numpy as np
import pytest
from scipy.io import savemat, wavfile

import pqdif_writer as pq
from pqdcore.errors import PQDError
from pqdcore.io import open_recordings

pytestmark = pytest.mark.filterwarnings("error")
TRIALS = 80
T = np.arange(24) / 1600
V = np.sin(100 * np.pi * T + np.arange(2)[:, np.newaxis])
NAMED = {"v": V, "t": T, "fs": 1600, "channels": ["Va", "Vb"]}
NESTED = {"log": {"time": T, "signals": {"values": V.T, "label": "V"}}, "names": np.array(["a", "b"], object)}
RECORDS = (
    pq.source(pq.definition("Va", nominal=0.7), pq.definition("Vb", time_method=pq.VALUES)),
    pq.observation(
        pq.channel(0, pq.steps((12, 1600), (12, 800)), V[0]),
        pq.channel(1, T, V[1]),
        pq.channel(1, pq.shared(1), V[0]),
    ),
)
WRITERS = {
    "pqd": lambda path: path.write_bytes(pq.build(*RECORDS, checksum=lambda _: 0)),
    "packed.pqd": lambda path: path.write_bytes(pq.build(*RECORDS, RECORDS[1], packed=True)),
    "wav": lambda path: wavfile.write(path, 1600, V.T.astype("f4")),
    "npy": lambda path: np.save(path, np.column_stack([T, *V])),
    "npz": lambda path: np.savez(path, **NAMED),
    "packed.npz": lambda path: np.savez_compressed(path, **NAMED),
    "v4.mat": lambda path: savemat(path, NAMED, format="4"),
    "mat": lambda path: savemat(path, NESTED),
    "packed.mat": lambda path: savemat(path, NAMED, do_compression=True),
}


def damage(content, rng):
    at = rng.randrange(len(content))
    if rng.random() < 0.15:
        return content[:at]
    patch = rng.choice(
        [rng.randbytes(1), rng.randbytes(8), bytes([rng.randrange(20)]), b"\xff\xff\xff\x7f", bytes(4)]
    )
    at -= at % rng.choice([1, 4])
    return content[:at] + patch + content[at + len(patch) :]


@pytest.mark.parametrize("form", WRITERS)
def test_result_or_refusal(tmp_path, form):
    WRITERS[form](path := tmp_path / f"r.{form}")
    assert open_recordings(path)
    rng, intact, refused = random.Random(form), path.read_bytes(), 0
    tracemalloc.start()
    try:
        for _ in range(TRIALS):
            path.write_bytes(damage(intact, rng))
            began = time.process_time()
            try:
                assert not any(np.isinf(recording.samples).any() for recording in open_recordings(path))
            except PQDError:
                refused += 1
            assert time.process_time() - began < 20
        assert tracemalloc.get_traced_memory()[1] < 250e6
    finally:
        tracemalloc.stop()
    assert 0 < refused < TRIALS
