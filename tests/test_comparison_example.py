import runpy
from pathlib import Path


def test_the_example_writes_a_table_and_figures(tmp_path, capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "comparison.py"))["main"](tmp_path, 3, (30,))
    assert {path.name for path in tmp_path.iterdir()} == {"bands.png", "comparison.md", "comparison.png"}
    assert len((tmp_path / "comparison.md").read_text().splitlines()) == 5
    assert "Precision" in capsys.readouterr().out
