"""The console on a data folder that dicom-node 0.1.0 made."""

import re

from dicom_node.ledger import Ledger
from dicom_node.ledger.states import State
from kit.consoles import Visitor, serving, words


def test_the_results_that_were_held_can_be_read(old, tmp_path):
    (path := tmp_path / "new.toml").write_text("[node]\n[web]\n")
    with serving(path, ledger := Ledger(old)) as console:
        reviewer = Visitor(console.url)
        reviewer.log_in(name="rita")
        assert all(reviewer.get(f"/jobs/{job.id}").ok for job in ledger.jobs.each())
        held = [job for job in ledger.jobs.each(State.HELD) if job.result]
        assert held
        for job in held:
            page = reviewer.get(f"/jobs/{job.id}")
            assert "Phantom, Test" in words(page)
            masks, series = map(
                reviewer.get, re.findall(r'data-(?:masks|series)="(.+?)"', page.text)
            )
            labels = [each.label.encode() for each in ledger.jobs.outcome(job.id).measurements]
            assert series.ok and labels and all(label in masks.content for label in labels)
