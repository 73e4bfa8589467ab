import pytest

from pqdcore.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Call the command line in an empty folder. Returns the exit status, the output and the errors."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return call
