"""Whose values are these, and what may a verdict on them never do?"""

import io
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest

import pqdcore
from pqdcore.io.comtrade import write
from pqdcore.report.page import write_html
from pqdcore.report.terminal import show_verdict
from pqdcore.standards.judging import Weeks
from waves import mains, time
from weeks import LV, TICK, WEEK, Record, failed

pytestmark = pytest.mark.filterwarnings("error")


def values(count=WEEK, unbalance=0.0, hours=0, **fields):
    record = Record(count=count)
    record.column("unbalance")[:] = unbalance**2
    return replace(record.values, ten_seconds=None, start_time=TICK + timedelta(hours=hours), **fields)


def verdicts(*results):
    return [site.verdict for site in pqdcore.assess(results).sites]


@pytest.mark.parametrize(
    ("first", "second", "count"),
    [
        ("north/a.csv", "north/b.csv", 1),
        ("north/a.csv", "south/a.csv", 2),
        ("meter1/a.csv", "meter2/a.csv", 2),
        ("T1/a.csv", "T2/a.csv", 2),
        ("101/a.csv", "102/a.csv", 2),
        ("20300101T000000/a.csv", "20300102T000000/a.csv", 1),
        ("north/2030-01-01/a.csv", "north/2030-01-02/a.csv", 1),
        ("north/2030/Jan/31/a.csv", "north/2030/Feb/01/a.csv", 1),
        ("north/day 1/a.csv", "north/day 2/a.csv", 1),
        ("2030-01-01/north/a.csv", "2030-01-02/south/a.csv", 2),
    ],
)
def test_a_folder_makes_a_site_unless_it_only_names_a_date(first, second, count):
    assert len(verdicts(values(144, source=first), values(144, hours=24, source=second))) == count


def test_each_nominal_is_a_site():
    other = replace(Record(120, 144).values, start_time=TICK + timedelta(days=1))
    assert verdicts(values(144), other) == ["indicative: within the limits"] * 2


def test_two_sites_with_the_same_names_do_not_dilute_each_other():
    bad = values(unbalance=0.001)
    bad.column("unbalance")[:60] = 0.03**2
    assert verdicts(values(), bad) == ["compliant", "not compliant"]


@pytest.mark.parametrize(("count", "sites"), [(6, 1), (7, 2)])
def test_an_hour_that_comes_twice_counts_twice(count, sites):
    again = values(count, hours=26)
    again.column("rms")[:] = (0.8 * LV) ** 2
    assessment = pqdcore.assess([values(), again])
    assert (len(assessment.sites), "magnitude below" in failed(assessment)) == (sites, True)
    assert any("clocks go back" in note for note in assessment.notes) == (sites == 1)


def test_a_recorder_does_not_fill_the_hole_of_another():
    good = [values(6, hours=hour, source=f"a_{hour}.cfg") for hour in (0, 1, 3, 4)]
    bad = [values(6, 0.03, hours=hour, source=f"b_{hour}.cfg") for hour in range(5)]
    sites = pqdcore.assess(good + bad).sites
    assert [(round(site.duration), bool(failed(site))) for site in sites] == [
        (4 * 3600, False),
        (5 * 3600, True),
    ]


def test_a_copy_counts_once_and_a_file_may_fill_a_hole():
    whole = values()
    assessment = pqdcore.assess([whole[np.r_[:100, 400:WEEK]], whole[50:450], whole[:10]])
    assert (assessment.verdict, len(assessment.timelines[0].ten_minutes)) == ("compliant", WEEK)
    assert "110 value(s) that two files both hold count once" in assessment.notes


def test_each_site_has_its_own_verdict_and_notes_in_every_output(tmp_path):
    south = values(unbalance=0.03, source="south/a.csv", notes=("a column was unread",))
    assessment = pqdcore.assess([values(144, source="north/a.csv"), south])
    assert (assessment.verdict, assessment.indicative) == ("not compliant", False)
    assert [(site["source"], site["passed"]) for site in assessment.to_dict()["sites"]] == [
        ("north/a.csv", True),
        ("south/a.csv", False),
    ]
    show_verdict(assessment, file := io.StringIO())
    write_html([], tmp_path / "page.html", assessment=assessment)
    for text in file.getvalue(), (tmp_path / "page.html").read_text(encoding="utf-8"):
        assert "north/a.csv (Va, Vb, Vc): indicative: within the limits" in text
        assert "south/a.csv (Va, Vb, Vc): not compliant" in text
        assert "south/a.csv: a column was unread" in text


def test_a_stray_file_neither_fails_a_good_week_nor_goes_unsaid():
    assessment = pqdcore.assess([values(), values(12, unbalance=0.03, hours=15 * 24)])
    assert assessment.verdict == "compliant"
    assert any(note.startswith("passed, but 2.0 h of the values lie in no week") for note in assessment.notes)


def files(folder, *parts):
    for number, (seconds, samples) in enumerate(parts):
        recording = pqdcore.Recording.from_array(samples, 800, ["Va", "Vb", "Vc"])
        began = datetime(2030, 1, 7) + timedelta(seconds=seconds)
        write(replace(recording, start_time=began), folder / f"{number}.cfg")
    return pqdcore.analyze_joined(folder, nominal=230, interval="10min")


@pytest.mark.parametrize("jitter", [0, 0.004])
@pytest.mark.parametrize(("dip", "count"), [(1, 1), (0.9, 2)])
def test_files_that_overlap_join_only_if_their_samples_agree(tmp_path, dip, count, jitter):
    x = 230 * mains(time(30, 800), 1, 1, 1, frequency=50.02)
    later = x[:, 8000:].copy()
    later[0, 5000:5016] *= dip
    assert len(files(tmp_path, (0, x[:, :16_000]), (10 + jitter, later))) == count


def troubled(rng):
    """Up to three weeks with holes, flags, copies and a change of clocks, in several files."""
    record = Record(count=int(rng.integers(WEEK, 3 * WEEK)))
    count = len(record.values)

    def some(most):
        first = rng.integers(count)
        run = np.arange(first, first + rng.integers(most)) % count
        return np.union1d(run, rng.integers(count, size=rng.integers(most)))

    record.column("unbalance")[some(70)] = 0.025**2
    record.column("pst")[some(25)] = 8
    record.magnitude(some(70), 0.88)
    record.flag(some(40), seconds=rng.choice([1, 100]))
    table = replace(record.values, ten_seconds=None)[~np.isin(np.arange(count), some(rng.choice([20, 400])))]
    edges = np.sort(rng.integers(len(table), size=3))
    parts = [table[start:stop] for start, stop in zip([0, *edges], [*edges, None], strict=True)]
    parts[-1] = replace(parts[-1], start_time=TICK + timedelta(hours=int(rng.choice([-1, 0, 1]))))
    return [replace(part, table=part.table.copy()) for part in [*parts, parts[0][:5]]]


def worsened(parts, rng):
    """Each file is changed alike, so that a copy stays a copy."""
    chosen = rng.integers(2, 30)
    for part in parts:
        rows = part.start // 600 % chosen == 0
        table = part.table.copy()
        worse = replace(part, table=table)
        worse.column("unbalance")[rows] += 0.02**2
        worse.column("pst")[rows] += 1
        worse.column("rms")[rows, 1] *= 0.9
        yield worse


@pytest.mark.parametrize("seed", range(60))
def test_worse_values_never_pass_and_fewer_never_complete(seed):
    rng = np.random.default_rng(seed)
    parts = troubled(rng)
    assessment = pqdcore.assess(parts)
    assert set(failed(pqdcore.assess(list(worsened(parts, rng))))) >= set(failed(assessment))
    assert pqdcore.assess(parts[::-1]).verdict == assessment.verdict

    undecided = {check.name for check in assessment.checks if check.passed is None}
    fewer = [[part[rng.random(len(part)) > share] for part in parts] for share in (0.002, 0.03)]
    fewer += [parts[1:], parts[:-2], [part[~part.flagged] for part in parts]]
    for found in map(pqdcore.assess, fewer):
        assert (assessment.verdict, found.verdict) != ("incomplete", "compliant")
        assert found.indicative or not undecided & {check.name for check in found.checks if check.passed}


def test_the_troubled_weeks_have_every_verdict():
    found = {pqdcore.assess(troubled(np.random.default_rng(seed))).verdict for seed in range(30)}
    assert found >= {"compliant", "not compliant", "incomplete"}


@pytest.mark.parametrize("seed", range(10))
def test_the_worst_week_is_the_worst_of_every_week(seed):
    rng = np.random.default_rng(seed)
    slots = np.sort(rng.choice(200, 195, replace=False)).astype(float)
    found = rng.random(195)
    weeks = (
        np.sort(found[(first <= slots) & (slots < first + 84)])
        for first in range(int(slots[0]), int(slots[-1]) - 82)
    )
    expected = max(week[-1 - (len(week) if len(week) >= 80 else 84) // 20] for week in weeks)
    (worst,) = Weeks(slots, 7200, 200 * 7200).worst(found[:, None], np.full((195, 1), 7200.0), 0.95)
    assert worst.level == expected
