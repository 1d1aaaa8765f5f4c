from pathlib import Path

import pytest

from dicom_node.process.on_demand import NoAnswerError, OnDemandProcess

CHILD = """
import os, time
from dicom_node.process.on_demand import answer_requests

def answer(line):
    print("noise", flush=True)
    if line == "die\\n":
        os._exit(1)
    time.sleep(float(line))
    return str(os.getpid())

answer_requests(answer)
"""


@pytest.fixture
def new_process(tmp_path, monkeypatch):
    (tmp_path / "child.py").write_text(CHILD)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    made = []
    yield lambda **options: made.append(OnDemandProcess("child", **options)) or made[-1]
    made[-1].close()


def test_a_child_that_dies_or_hangs_is_replaced(new_process):
    child = new_process()
    first = child.ask("0", seconds=60)
    assert child.ask("0", seconds=60) == first
    with pytest.raises(NoAnswerError, match="died"):
        child.ask("die", seconds=60)
    with pytest.raises(NoAnswerError, match="longer than"):
        child.ask("60", seconds=0.2)
    assert child.ask("0", seconds=60) not in (first, None)
    child.close()
    assert child.ask("0", seconds=60) is None


def test_a_child_is_suspended_while_it_must_wait(new_process):
    def must_wait():
        if pid:
            states.append(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0])
        return bool(pid) and states.count("T") < 30

    pid, states = None, []
    child = new_process(must_wait=must_wait)
    pid = int(child.ask("0", seconds=60))
    assert int(child.ask("1", seconds=1.4)) == pid and states.count("T") >= 30
