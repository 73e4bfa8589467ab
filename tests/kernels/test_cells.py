import random

import numpy as np
import pytest

from pqdcore._kernels import cells
from reference import cells as reference

PLAIN = ["0", "-7", "+1", " 32767 ", "", "007", "1.5", "-.5", "5.", "2,25", "1e3", "1.5D-2", '"1,5"', '"2.5"']
ODD = [
    "-",
    ".",
    "e5",
    "1e",
    "1e+",
    "1e99",
    "1 2",
    "x",
    "\0",
    "\t",
    "--1",
    "\xe9",
    '"',
    '""',
    '"a""b;c"',
    '"1"2',
]


def numbers_of(written):
    numbers, _, unread, *_ = cells.parse("".join(f"{one}\n" for one in written).encode(), ord(","), b".")
    return numbers[:, 0], unread


@pytest.mark.parametrize("separator", ",;\t ")
def test_it_matches_its_twin(separator):
    rng = random.Random(0)
    for _ in range(500):
        columns = "".join(rng.choices("..,\0\1", k=rng.randrange(5)))
        lines = [rng.choices(PLAIN * 3 + ODD, k=rng.randrange(7)) for _ in range(3)]
        text = "".join(separator.join(line) + "\n" for line in rng.choices(lines, k=5)) + rng.choice(
            ["", "1"]
        )
        numbers, places, unread, texts, rests, rest_of = cells.parse(
            text.encode(), ord(separator), columns.encode()
        )
        expected, *others = reference.parse(text, separator, columns)
        np.testing.assert_array_equal(numbers.ravel(), expected, text)
        assert [dict(zip(places, unread, strict=True)), texts, [rests[at] for at in rest_of]] == others, text


@pytest.mark.parametrize("form", ["{!r}", "{:.3f}", "{:.9e}", "{:.17e}", "{:.18e}", "{:.25f}"])
def test_each_number_is_the_nearest_double(form):
    rng = np.random.default_rng(0)
    values = rng.normal(size=5000) * 10.0 ** rng.integers(-30, 30, 5000)
    written = [form.format(value) for value in values.tolist() if "f" not in form or 1e-5 < abs(value) < 1e14]
    np.testing.assert_array_equal(numbers_of(written)[0], list(map(float, written)))


def test_a_power_beyond_its_table_is_handed_back():
    numbers, unread = numbers_of(["1e64", "1e-64", "1e65", "1e-65", "1e" + "9" * 30, "1" * 100])
    assert numbers[:2].tolist() == [1e64, 1e-64]
    assert len(unread) == np.count_nonzero(np.isnan(numbers)) == 4


def test_lines_that_end_alike_share_their_rest():
    *_, rests, rest_of = cells.parse(b"1,0,0\n2,0,0\n3,0,1\n4,0,0\n5\n", ord(","), b".")
    assert (rests, rest_of.tolist()) == (["", ",0,0", ",0,1", ",0,0", ""], [1, 1, 2, 3, 4])


@pytest.mark.parametrize("length", [0, 1, 239, 240, 241, 1000])
def test_it_counts_lines(length):
    assert cells.count_lines(b"\n" * length) == cells.count_lines(b"a\n" * length + b"b") == length
