import numpy as np
import pytest

import own_labels
import pqdcore
from pqdcore import PQDError
from pqdcore.io.folders import recording_files
from pqdcore.learn.sources import gather
from waves import levels, mains, noisy, time


def test_the_walk_finds_each_recording_once(tmp_path):
    for name in ("a/1.CFG", "a/1.dat", "a/x/2.cff", "a/3.dat", "a/._1.cfg", ".git/4.cfg", "a/notes.hdr"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/loop").symlink_to(tmp_path)
    found = [path.relative_to(tmp_path).as_posix() for path in recording_files(tmp_path)]
    assert found == ["a/1.CFG", "a/3.dat", "a/x/2.cff"]


@pytest.mark.parametrize("phases", [1, 3])
def test_a_folder_of_unlike_recordings_trains_a_model_for_others(tmp_path, phases):
    model = pqdcore.train(own_labels.folder(tmp_path / "known", phases=phases))
    assert model.shape == ((3, 640) if phases == 3 else (640,))
    result = pqdcore.evaluate(own_labels.folder(tmp_path / "new", seed=1, phases=phases), model=model)
    assert (result.unit, len(result.truth), result.accuracy) == ("recordings", 12, 1)
    for label, kinds in (("normal", []), ("dip", ["dip", "sag"]), ("bank switching", ["bank switching"])):
        events = pqdcore.analyze(tmp_path / "new" / label / "0.cfg", model=model).events
        assert sorted(event.kind for event in events) == kinds


def test_the_healthy_cycles_of_a_fault_record_are_not_taken_for_the_fault(tmp_path):
    data = gather(own_labels.folder(tmp_path, ["dip", "normal"]), None)
    lowest = np.sqrt(2 * (data.windows.reshape(len(data.labels), -1, 64) ** 2).mean(axis=2)).min(axis=1)
    assert np.array_equal(lowest < 0.9, data.labels == "dip")
    assert len(set(data.groups)) == 8


def test_without_a_normal_class_healthy_voltage_is_no_event(tmp_path):
    model = pqdcore.train(own_labels.folder(tmp_path, own_labels.LABELS[1:]))
    rng = np.random.default_rng(5)
    for label, kinds in (("normal", []), ("bank switching", ["bank switching"])):
        x = own_labels.three_phase(label, rng, 2, 6400, 1, 1)
        assert [event.kind for event in pqdcore.analyze(x, fs=6400, model=model).events] == kinds


def test_chosen_channels_may_be_currents(tmp_path):
    t = time(0.6, 3200)
    for seed, label in enumerate(["normal", "inrush"] * 3):
        amps = 40 * levels(t, (0.3, 0.38, 4 if label == "inrush" else 1))
        x = noisy(np.vstack([mains(t, 230), mains(t, amps)]), 20, seed)
        own_labels.write(tmp_path / label / f"{seed}.cfg", x, 3200, ("Va", "Ia"))
    model = pqdcore.train(tmp_path, channels=["Ia", "Va"])
    (event,) = pqdcore.analyze(tmp_path / "inrush/1.cfg", model=model).events
    assert (event.kind, event.channels) == ("inrush", ("Ia",))
    assert pqdcore.evaluate(tmp_path, model=model).accuracy == 1


def test_a_wrong_layout_is_named(tmp_path):
    def refused(message):
        with pytest.raises(PQDError, match=message):
            pqdcore.train(tmp_path)

    refused("no recordings")
    own_labels.folder(tmp_path, ["dip"], count=2)
    refused("only one class")
    (tmp_path / "normal").mkdir()
    refused("normal has no recordings")
    own_labels.folder(tmp_path, ["normal"], count=1)
    refused("'normal' has only one recording")
    (tmp_path / "dip/0.dat").unlink()
    refused("0.cfg: its companion")
    (tmp_path / "stray.cfg").touch()
    refused("stray.cfg is in no class")


def test_notes_about_the_data_are_passed_over_but_no_recording_is(tmp_path):
    clean = gather(own_labels.folder(tmp_path, ["dip", "normal"], count=2), None)
    for name in ("README.txt", "dip/ReadMe_first.txt", "normal/LICENSE.txt"):
        (tmp_path / name).write_text("Recorded at the plant in 2024.\nAsk before sharing.\n")
    (tmp_path / "index.csv").write_text("file,site\n0.cfg,north\n1.cfg,south\n")
    assert np.array_equal(gather(tmp_path, None).windows, clean.windows)
    t = time(0.2, 3200)
    np.savetxt(
        tmp_path / "loose.csv", np.c_[t, mains(t, 230)[0]], delimiter=",", header="time,Va", comments=""
    )
    with pytest.raises(PQDError, match=r"loose\.csv is in no class"):
        gather(tmp_path, None)
    (tmp_path / "loose.csv").unlink()
    (tmp_path / "dip/cut short.txt").write_text("time,Va\n")
    with pytest.raises(PQDError, match=r"cut short\.txt"):
        gather(tmp_path, None)
