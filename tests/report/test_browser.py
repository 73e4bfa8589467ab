"""The page in a real browser. The records are made of known phasors, so that every reading has a truth."""

import re
import shutil
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise

import numpy as np
import pytest

import pqdcore
from pqdcore.recording import ArraySource, Channel, Recording, StatusChange
from pqdcore.report.page import viewer, write_html

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")

TURN = np.exp(2j * np.pi / 3)
FROM_SEQUENCES = np.array([[1, 1, 1], [1, TURN**2, TURN], [1, TURN, TURN**2]])
# The zero, positive and negative sequence of the voltages, and then of the currents.
LOAD = np.array([[0, 6350, 0], [0, 200 * np.exp(-0.3j), 0]])
FAULT = np.array([[-900, 5000, -1300], 900 * np.exp(-1.2j) + LOAD[1]])
NAMES = ["Va", "Vb", "Vc", "Ia", "Ib", "Ic"]
NOON = datetime(2026, 3, 2, 12)


def phases_of(sequences):
    return (sequences @ FROM_SEQUENCES.T).ravel()


def record(faults=((1.0, 0.1),), seconds=2, fs=3200, hertz=50, wiring=None, during=FAULT, **fields):
    """`wiring` has each channel's weights on Va, Vb, Vc, Ia, Ib and Ic. The line is open between faults."""
    wiring = wiring or dict(zip(NAMES, np.eye(6), strict=True))
    times = np.arange(round(seconds * fs)) / fs
    is_faulted = np.any([(start <= times) & (times < start + length) for start, length in faults], axis=0)
    phasors = np.where(is_faulted, phases_of(during)[:, None], phases_of(LOAD)[:, None])
    for (start, length), (reclose, _) in pairwise(faults):
        phasors[3:, (start + length <= times) & (times < reclose)] = 0
    samples = np.array(list(wiring.values())) @ (2**0.5 * phasors * np.exp(2j * np.pi * hertz * times)).real
    details = tuple(Channel(name, "A" if name[0] == "I" else "V") for name in wiring)
    return Recording(ArraySource(samples), fs, details, frequency=hertz, **fields)


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM)
        yield browser.new_context(viewport={"width": 1400, "height": 900})
        browser.close()


@pytest.fixture
def opened(browser, tmp_path):
    """Opens the first incident of some recordings. An error in a script fails the test."""
    tab = browser.new_page()
    errors = []
    tab.on("pageerror", lambda error: errors.append(error))
    tab.on("console", lambda message: errors.append(message.text))

    def open_viewer(*recordings):
        write_html([pqdcore.analyze(one) for one in recordings], tmp_path / "page.html")
        tab.goto(f"{(tmp_path / 'page.html').as_uri()}#incident-1")
        tab.wait_for_selector("#viewer .phasors section")
        return tab

    yield open_viewer
    tab.close()
    assert errors == []


def readings(tab, recorder=0):
    """The table of phasors, as complex numbers by label."""
    found = {}
    for line in tab.locator(".phasors section").nth(recorder).locator("tr:has(td)").all_inner_texts():
        label, size, angle, _ = line.split("\t")
        number, unit = size.split()
        factor = 1000 if unit[0] == "k" else 1
        found[label] = factor * float(number) * np.exp(1j * np.radians(float(angle.rstrip("°") or 0)))
    return found


def place(tab, cursor, milliseconds):
    tab.fill(f"[name=cursor{cursor}]", str(milliseconds))
    tab.press(f"[name=cursor{cursor}]", "Enter")


def cursor_at(tab, cursor):
    return float(tab.input_value(f"[name=cursor{cursor}]"))


def point_at(tab, share):
    """The place on the screen at a share of the time axis."""
    box = tab.locator("#viewer canvas").bounding_box()
    return box["x"] + 58 + share * (box["width"] - 66), box["y"] + 100


def view_of(tab):
    """The milliseconds at the ends of the axis, by two clicks."""
    times = []
    for share in 0.1, 0.9:
        tab.mouse.click(*point_at(tab, share))
        times.append(cursor_at(tab, 1))
    margin = (times[1] - times[0]) / 8
    return [times[0] - margin, times[1] + margin]


def sheets(tab, **paper):
    return len(re.findall(rb"/Type\s*/Page\b", tab.pdf(**paper)))


def truth(sequences):
    labels = [*NAMES, "V0", "V1", "V2", "I0", "I1", "I2"]
    return dict(zip(labels, [*phases_of(sequences), *sequences.ravel()], strict=True))


def test_it_opens_on_the_fault_with_its_phasors(opened):
    tab = opened(record(fs=1000, hertz=60, trigger=0.9, status=(StatusChange("Close", 1.8, True),)))
    assert readings(tab) == pytest.approx(truth(FAULT), rel=0.003)
    place(tab, 1, -10)
    assert readings(tab) == pytest.approx(truth(LOAD), rel=0.003, abs=0.5)
    assert view_of(tab) == pytest.approx([-50, 150], abs=10)
    tab.click("[name=whole]")
    assert view_of(tab) == pytest.approx([-183, 883], abs=10)


def test_the_mouse_and_the_keys_move_the_cursors(opened):
    tab = opened(record())
    place(tab, 1, 50)
    place(tab, 2, 10)
    assert tab.inner_text("[name=between]") == "Between them: 40 ms, 2.00 cycles"
    tab.focus("#viewer canvas")
    for key in "1", "Shift+ArrowRight", "2", "ArrowLeft":
        tab.keyboard.press(key)
    assert tab.inner_text("[name=between]") == "Between them: 60.31 ms, 3.02 cycles"
    start, stop = view_of(tab)
    tab.keyboard.down("Shift")
    tab.mouse.click(*point_at(tab, 0.5))
    tab.keyboard.up("Shift")
    assert cursor_at(tab, 2) == pytest.approx((start + stop) / 2, abs=0.5)
    tab.mouse.down()
    tab.mouse.move(*point_at(tab, 0.25))
    tab.mouse.up()
    assert cursor_at(tab, 2) == pytest.approx(start + (stop - start) / 4, abs=0.5)
    tab.keyboard.press("+")
    assert np.ptp(view_of(tab)) == pytest.approx(0.8 * (stop - start), abs=1)


def test_the_positive_sequence_follows_an_acb_rotation(opened):
    tab = opened(record(wiring=dict(zip(NAMES, np.eye(6)[[0, 2, 1, 3, 5, 4]], strict=True))))
    found = readings(tab)
    sequences = [found[label] for label in ("V0", "V1", "V2", "I0", "I1", "I2")]
    assert sequences == pytest.approx(list(FAULT.ravel()), rel=0.003)
    assert "rotate A-C-B" in tab.inner_text(".phasors")


A, B, C, IA, IB, IC = np.eye(6)


@pytest.mark.parametrize(
    "wiring",
    [
        {"Vab": A - B, "Vbc": B - C, "Vca": C - A, "Ia": IA, "Ic": IC},
        {"Vab": A - B, "Vcb": C - B, "Ia": IA, "Ic": IC},
        {"Vab": A - C, "Vbc": C - B, "Ia": IA, "Ic": IB},
    ],
    ids=["delta", "open delta", "open delta, A-C-B"],
)
def test_lines_and_two_currents_give_no_zero_sequence(opened, wiring):
    during = np.array([[0, 4500, -1800], [0, 1500 * np.exp(-1.2j), 1300 * np.exp(-1.3j)]])
    found = readings(opened(record(wiring=wiring, during=during)))
    turn = np.exp(-1j * np.angle(wiring["Vab"] @ phases_of(during)))
    sequences = [found[label] for label in ("V1", "V2", "I1", "I2")]
    assert sequences == pytest.approx(list(turn * during[:, 1:].ravel()), rel=0.003)
    assert not {"V0", "I0"} & set(found)


def test_a_late_sample_is_turned_back(opened):
    made = record()
    details = (*made.details[:3], replace(made.details[3], skew=0.0005), *made.details[4:])
    found = readings(opened(replace(made, details=details)))
    assert found["Ia"] == pytest.approx(truth(FAULT)["Ia"] * np.exp(-1j * np.radians(9)), rel=0.003)


# The RMS is drawn on the canvas, so the test reads what is written there.
WRITTEN = """() => {
  const written = [];
  const pen = document.querySelector("#viewer canvas").getContext("2d");
  pen.fillText = (text) => written.push(text);
  dispatchEvent(new Event("resize"));
  delete pen.fillText;
  return written;
}"""


@pytest.mark.parametrize(("seconds", "has_phasors"), [(4, True), (5, False)])
def test_thinned_samples_say_so(opened, seconds, has_phasors):
    tab = opened(record([(0.5, seconds)], seconds + 1, fs=6400))
    assert "thinned" not in tab.inner_text(".phasors")
    place(tab, 1, 1000)
    if has_phasors:
        assert readings(tab) == pytest.approx(truth(FAULT), rel=0.01)
        assert "from thinned samples" in tab.inner_text(".phasors")
    else:
        assert readings(tab) == {}
        assert "only the peaks are kept" in tab.inner_text(".caveats")
    rms = [text for text in tab.evaluate(WRITTEN) if text.startswith("Va  ≈")][-1]
    assert float(rms.split()[2]) == pytest.approx(2.8, rel=0.01)


def test_any_channel_can_be_shown_and_names_stay_text(opened):
    name = "<img src=x onerror=f()>"
    wiring = dict(zip(NAMES, np.eye(6), strict=True)) | {"Vn": A + B + C}
    status = StatusChange(name, 0.1, True), StatusChange("Trip", 1.02, True)
    tab = opened(record(wiring=wiring, status=status, name=name, station="</script><b>"))
    assert "Vn" not in readings(tab)
    assert {"Trip", name} & set(tab.evaluate(WRITTEN)) == {"Trip"}
    tab.click("[name=channels]")
    tab.get_by_label("Vn", exact=True).check()
    tab.get_by_label(name, exact=True).check()
    assert readings(tab)["Vn"] == pytest.approx(3 * FAULT[0, 0], rel=0.003)
    assert {"Trip", name, "Vn  2.7 kV"} <= set(tab.evaluate(WRITTEN))
    assert tab.inner_text(".phasors h4") == f"</script><b> · {name}"
    assert tab.locator("img, b").count() == 0


def both_ends(far, late):
    """The far recorder's first sample is `late` seconds after the near one's, by its own clock."""
    near = record([(1.0, 0.1), (1.6, 0.2)], 2.5, name="near", station="Near", start_time=NOON)
    return near, replace(far, name="far", station="Far", start_time=NOON + timedelta(seconds=late))


@pytest.mark.parametrize(
    ("faults", "late", "said"),
    [
        ([(0.3, 0.1), (0.9, 0.2)], 0.7 + 0.8, "aligned on the fault's onset"),
        ([(0, 0.06), (0.56, 0.2)], 1.04, "placed by its clock"),
        ([(0, 0.06), (0.56, 0.2)], 1.04 - 0.8, "aligned on the end of the fault"),
        ([(0.3, 0.2)], 1.3, "placed by its clock"),
    ],
    ids=["a wrong clock", "opens inside", "opens inside, with a wrong clock", "sees only the second fault"],
)
def test_both_ends_share_one_axis(opened, faults, late, said):
    tab = opened(*both_ends(record(faults), late))
    assert said in tab.inner_text(".remarks")
    assert tab.locator(".phasors section").count() == 2
    for milliseconds, state in (625, FAULT), (795, FAULT), (825, LOAD):
        place(tab, 1, milliseconds)
        for recorder in 0, 1:
            assert readings(tab, recorder)["Ia"] == pytest.approx(truth(state)["Ia"], rel=0.003)


def test_without_samples_the_phasors_of_the_diagnosis_are_shown(opened, monkeypatch):
    monkeypatch.setattr(viewer, "MOST_WAVEFORMS", 0)
    tab = opened(record())
    assert readings(tab)["IA"] == pytest.approx(truth(FAULT)["Ia"], rel=0.02)
    assert "holds no waveform" in tab.inner_text(".caveats")


def test_an_open_incident_prints_on_one_sheet(opened):
    status = tuple(StatusChange(f"Bit {n}", 1 + n / 1000, True) for n in range(120))
    tab = opened(record(status=status))
    assert sheets(tab, format="A4") == 1
    tab.click("[name=channels]")
    tab.get_by_role("button", name="All", exact=True).click()
    assert sheets(tab, format="Letter") == sheets(tab, format="A4", landscape=True) == 1
    # Nothing is cut off: Letter holds 948 pixels of height within the margins, and A4 holds 688 of width.
    tab.evaluate("dispatchEvent(new Event('beforeprint'))")
    tab.emulate_media(media="print")
    tab.set_viewport_size({"width": 688, "height": 948})
    last = tab.locator(".caveats").bounding_box()
    assert 900 < last["y"] + last["height"] <= 948
    assert last["x"] + last["width"] <= 688
    assert not tab.is_visible("main")
    tab.keyboard.press("Escape")
    assert sheets(tab, format="A4") > 2
