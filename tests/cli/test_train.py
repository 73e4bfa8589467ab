import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import own_labels
import pqdcore


def test_train_evaluate_and_analyze(run):
    run(
        "synth", "set.npz", "--per-class", 12, "--preset", "field", "--labels", "normal,oscillatory_transient"
    )
    assert run("train", "set.npz", "-o", "own.pqm")[0] == 0
    for judged in (["--model", "own.pqm"], [], ["--folds", 2]):
        result = json.loads(run("evaluate", "set.npz", "--json", *judged)[1])
        assert (result["count"], np.sum(result["confusion"])) == (24, 24)
        assert result["accuracy"] > 0.8
    run("synth", "oscillation.cfg", "--event", "oscillatory_transient,1,0.03,0.5")
    assert "oscillatory_transient" in run("analyze", "oscillation.cfg", "--model", "own.pqm")[1]


def test_the_table_shows_recall_and_keeps_labels_as_text(run):
    x, labels = own_labels.windows(2)
    np.savez("set.npz", records=x, labels=np.where(labels == "dip", "[red]\x1b", labels), fs=3200)
    own_labels.model().save("own.pqm")
    status, out, _ = run("evaluate", "set.npz", "--model", "own.pqm")
    assert (status, out.splitlines()[0]) == (0, "Accuracy: 66.7 % of 6 windows")
    assert r"1 [red]\x1b 0.0 % . . . 2" in " ".join(out.split())


def test_the_output_is_checked_before_training(run, tmp_path):
    Path("model.pqm").write_text("mine")
    assert "add --force" in run("train", "absent.npz")[2]
    assert "cannot write" in run("train", "absent.npz", "-o", "no/folder.pqm")[2]
    assert "is the data" in run("train", "model.pqm", "--force")[2]
    assert "no readable .npz" in run("train", "model.pqm", "-o", "other.pqm")[2]
    assert Path("model.pqm").read_text() == "mine"
    assert run("train", own_labels.folder(tmp_path / "classes", count=2), "--force")[0] == 0
    assert pqdcore.load_model("model.pqm").labels == tuple(sorted(own_labels.LABELS))


def test_training_options_need_folds(run):
    assert run("evaluate", "set.npz", "--method", "helm")[0] == 2


@pytest.mark.parametrize("name", ["Healthy", "none"])
def test_a_usual_name_for_no_disturbance_is_the_normal_class(run, name):
    x, labels = own_labels.windows(4)
    pd.DataFrame(x).assign(label=np.where(labels == "normal", name, labels)).to_csv("set.csv")
    assert "Note" not in run("train", "set.csv", "--fs", 3200)[1]
    model = pqdcore.load_model("model.pqm")
    assert (model.input_spec.normal, model.components) == ((name,), ("bank switching", "dip"))
    assert (
        pqdcore.analyze(own_labels.wave("normal", np.random.default_rng(1), 1), fs=3200, model=model).events
        == []
    )
    bundled = json.loads(run("evaluate", "set.csv", "--fs", 3200, "--nominal", 1, "--json")[1])
    assert bundled["recall"]["normal"] == 1
    assert name not in pqdcore.evaluate("set.csv", model=model).components


def test_notes_name_unknown_columns_and_the_lack_of_a_normal_class(run):
    x, labels = own_labels.windows(4)
    pd.DataFrame(x).assign(label=np.unique(labels, return_inverse=True)[1], snr=45).to_csv("set.csv")
    left_out = "unknown columns were left out: snr"
    outputs = run("train", "set.csv", "--fs", 3200)[1], run("info", "model.pqm")[1]
    for out in (*outputs, str(pqdcore.load_model("model.pqm"))):
        assert left_out in out
        assert "if one is healthy, give it as normal= or --normal" in out
    assert f"Note: {left_out}" in run("evaluate", "set.csv", "--model", "model.pqm")[1]
