import json
from pathlib import Path

import numpy as np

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
    run("synth", "ring.cfg", "--event", "oscillatory_transient,1,0.03,0.5")
    assert "oscillatory_transient" in run("analyze", "ring.cfg", "--model", "own.pqm")[1]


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
