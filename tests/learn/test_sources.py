"""Every form of labelled windows gives the same training set."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.io import savemat

from pqdcore import PQDError, synth
from pqdcore.learn.labelled import read_labelled
from pqdcore.learn.sources import gather

MADE = synth.labelled_windows(9, "field", labels=["normal", "sag"], fs=1200, frequency=60)
X = MADE.windows.astype(float).round(4)
Y = MADE.labels
FRAME = pd.DataFrame(X).assign(label=Y)
TEXT = FRAME.to_csv(index=False, lineterminator="\n")
HEADER, _, BODY = TEXT.partition("\n")


def check(source, labels=None, order=slice(None), truth=Y, fs=1200):
    data = gather(source, labels, fs=fs)
    np.testing.assert_allclose(data.windows, X[order], atol=1e-4)
    assert data.labels.tolist() == truth[order].tolist()
    assert (data.fs, data.frequency) == (1200, 60)


def test_in_memory():
    check(MADE, fs=None)
    check(FRAME)
    check(FRAME.rename(columns={"label": "kind"}), "kind")
    check(pd.DataFrame(X), Y)


TABLES = {
    "plain": TEXT,
    "letter case": TEXT.replace(",sag", ",Sag", 1),
    "sorted as text": FRAME.rename(columns=str).sort_index(axis=1).to_csv(),
    "index": FRAME.to_csv(),
    "decimal commas": FRAME.to_csv(sep=";", decimal=","),
    "no header": FRAME.to_csv(header=False),
    "spaces": FRAME.to_csv(index=False, sep=" "),
    "title and gaps": "My windows, 2024\n\n" + f"{HEADER.upper()}\n{BODY}".replace("\n", "\r\n,,\r\n"),
    "label first": FRAME[["label", *range(200)]].to_csv(index=False),
    "numbered from one": pd.DataFrame(X, columns=range(1, 201)).assign(label=Y).to_csv(index=False),
    "named by their times": pd.DataFrame(X, columns=np.arange(200) / 1200)
    .assign(label=Y)
    .to_csv(index=False),
    "two tables in one": f"{HEADER}\n" + BODY.replace("\n", f"\n{HEADER}\n", 1),
    "dates and remarks": FRAME.assign(
        day=["01/02/2024 10:00:00", "03/07/2024 10:00:00"] * 9, snr="30.5 dB"
    ).to_csv(),
    "footer": TEXT + "End of data\n",
    "no last break": TEXT.rstrip(),
    "named": pd.DataFrame(X).add_prefix("s").assign(SNR=30, Class=Y, fs=1200).to_csv(sep="\t"),
}


@pytest.mark.parametrize("form", TABLES)
def test_tables(tmp_path, form):
    path = tmp_path / "a.csv"
    path.write_bytes(TABLES[form].encode())
    check(path)


def test_numbers_as_labels_need_their_column_named(tmp_path):
    codes = (Y == "sag").astype(int)
    path = tmp_path / "a.txt"
    np.savetxt(path, np.column_stack([X, codes]), fmt="%g")
    with pytest.raises(PQDError, match="no column of labels"):
        check(path)
    check(path, "201", truth=codes.astype(str))


def test_channels_in_a_table():
    frame = pd.concat([pd.DataFrame(X).add_prefix("Va_"), pd.DataFrame(-X).add_prefix("Vb_")], axis=1)
    data = gather(frame.assign(label=Y), None, fs=1200)
    assert data.channels == ("Va", "Vb")
    assert np.array_equal(data.windows[:, 1], -X)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT.replace(f"\n{X[1, 0]},", "\noops,", 1), "'oops' on line 3 of '0' is not a number"),
        (TEXT.replace(",sag\n", ",\n", 1), "line 3 has no label"),
        (TEXT.replace(f"\n{X[1, 0]},", "\n,", 1), "the window on line 3 holds NaN"),
        (TEXT[:-300], "line 19 is cut off"),
        ("time,Va,label\n0,1,sag\n1,2,sag\n", "a row for each window"),
    ],
    ids=["word", "no label", "empty cell", "cut short", "a row a sample"],
)
def test_bad_tables(tmp_path, text, cause):
    path = tmp_path / "a.csv"
    path.write_text(text)
    with pytest.raises(PQDError, match=cause):
        check(path)


def test_one_table_a_class(tmp_path):
    np.savetxt(tmp_path / "normal.csv", X[::2], delimiter=",")
    pd.DataFrame(X[1::2]).to_csv(tmp_path / "sag.csv")
    (tmp_path / "README.txt").write_text("Two classes")
    check(tmp_path, order=np.argsort(Y, kind="stable"))
    np.savetxt(tmp_path / "normal.csv", X[::2].T, delimiter=",")
    with pytest.raises(PQDError, match=r"normal\.csv: the waves run down"):
        check(tmp_path)


def test_mat_files(tmp_path):
    path = tmp_path / "a.mat"
    records = np.array(list(zip(X, Y, strict=True)), [("signal", object), ("label", object)])
    for variables in ({"X": X, "Y": Y}, {"set": {"volts": X.T, "Labels": Y.astype(object)}}, {"db": records}):
        savemat(path, variables | {"Fs": 1200})
        check(path, fs=None)
    savemat(path, {"normal": X[::2], "sag": X[1::2]})
    check(path, order=np.argsort(Y, kind="stable"))
    savemat(path, {"X": X, "kind": Y})
    check(path, "kind")
    with pytest.raises(PQDError, match="no labels among X, kind"):
        check(path)


def test_accents_and_a_grouped_rate(tmp_path):
    wave = ";".join(f"{np.sin(n / 3):.2f}".replace(".", ",") for n in range(16))
    head = "label;fs;" + ";".join(f"s{n}" for n in range(16))
    labels = ["Du\xeb", "Du\xeb", "Due\u0308", '"two\nlines"']
    (tmp_path / "a.csv").write_text("\n".join([head, *(f"{one};6.400;{wave}" for one in labels)]), "utf-8")
    found = read_labelled(tmp_path / "a.csv")
    assert (found["labels"], found["fs"]) == (["Du\xeb"] * 3 + ["two lines"], 6400)


@pytest.mark.parametrize("names", [("none", "sag"), ("007", "7"), ("1", "sag"), ("NA", "OVER")])
def test_labels_that_look_like_numbers_or_missing_values_stay_as_written(tmp_path, names):
    labels = np.where(Y == "sag", *names)
    FRAME.assign(label=labels).to_csv(tmp_path / "a.csv", index=False)
    check(tmp_path / "a.csv", truth=labels)
    check(FRAME.assign(label=labels), truth=labels)


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        (("Провал напряжения", "Нормальный режим"), "cp1251"),
        (("Überspannung", "Störungsfrei"), "cp1252"),
        (("电压暂降", "正常运行"), "gbk"),
        (("Überspannung", "正常运行"), "utf-16"),
    ],
)
def test_the_labels_show_their_own_code_page(tmp_path, names, encoding):
    labels = np.where(Y == "sag", *names)
    FRAME.assign(label=labels).to_csv(tmp_path / "a.csv", index=False, encoding=encoding)
    check(tmp_path / "a.csv", truth=labels)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_a_frame_reads_as_its_file_does(convert):
    frame = FRAME.rename(columns=str).assign(label=np.where(np.arange(len(Y)) == 1, "SAG", Y))
    check(convert(frame.astype({"5": str})))


def test_a_window_may_have_more_samples_than_a_recording_has_channels(tmp_path):
    windows = np.tile(X[:4], 51)
    pd.DataFrame(windows).assign(label=Y[:4]).to_csv(tmp_path / "a.csv", index=False)
    assert np.array_equal(read_labelled(tmp_path / "a.csv")["windows"], windows)


def test_npz_files_follow_the_rules_of_mat_files(tmp_path):
    path = tmp_path / "a.npz"
    for arrays in {"records": X, "labels": Y, "y": Y == "sag"}, {"X": X.T, "y": Y}:
        np.savez(path, **arrays, fs=1200)
        check(path, fs=None)
    np.savez(path, windows=X, labels=Y.astype(object))
    with pytest.raises(PQDError, match=r"no labels among windows.*astype\(str\)"):
        check(path)


def test_what_is_left_out_is_named(tmp_path):
    frame = FRAME.assign(snr=30.5, site="north")
    frame.to_csv(tmp_path / "set.csv")
    for source in (frame, tmp_path / "set.csv"):
        assert gather(source, None, fs=1200).notes == ("unknown columns were left out: snr, site",)
    assert gather(FRAME, None, fs=1200).notes == ()
    np.savez(tmp_path / "set.npz", windows=X, labels=Y, fs=1200, snr=30)
    assert gather(tmp_path / "set.npz", None).notes == ("other arrays were left out: snr",)
    assert "files that are no tables were left out: set.npz" in gather(tmp_path, None, fs=1200).notes
