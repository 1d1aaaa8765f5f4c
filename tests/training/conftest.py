import sys

import pytest
import torch

from training.cli import main


@pytest.fixture(autouse=True)
def one_thread():
    """Tiny networks gain nothing from threads, and lose much when tests run side by side."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def adaptive_unet(monkeypatch, capsys):
    """Run the command, check its exit status, and return what it printed."""

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["adaptive-unet", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed

    return run
