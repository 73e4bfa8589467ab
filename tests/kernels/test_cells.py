import random

import numpy as np

from pqdcore._kernels import counts
from reference import counts as reference


def test_it_reads_whole_numbers_and_declines_all_else():
    rng, declined = random.Random(0), 0
    good = ["0", "-7", " 32767 ", "", "  ", "007", "9" * 15, "-" + "9" * 15]
    odd = ["-", "1.5", "1e3", "+1", "1 2", "9" * 16, "x", "\0", "1,2", "\n", "--1", "\xe9"]
    for _ in range(2000):
        cells = [rng.choice(odd if rng.random() < 0.05 else good) for _ in range(9)]
        text = "{},{},{}\n{},{},{}\n{},{},{}".format(*cells) + rng.choice(["\n"] * 9 + ["", "\n1"])
        out, expected = np.empty((text.count("\n"), 3)), reference.parse(text, 3)
        assert counts.parse(text.encode(), out) == (expected is not None), text
        if expected is None:
            declined += 1
        else:
            np.testing.assert_array_equal(out, expected)
    assert 500 < declined < 1500
