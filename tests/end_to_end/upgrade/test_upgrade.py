"""A data folder that dicom-node 0.1.0 made, with a job in every state, under today's node."""

import signal
import sqlite3
from contextlib import closing

import pytest
from pydicom import dcmread

from dicom_node.errors import NodeError
from dicom_node.ledger import Ledger
from dicom_node.process.lock import sole_node
from kit.nodes import Node, route

ROUTES = [
    route("flat", "OP", overlay=False),
    route("brain-tumour", "MR", called_ae="BRAIN", review=True),
    route("solid", "MR", called_ae="REVIEW", review=True),
    route("solid", "MR"),
]
SETTINGS = {"extra_ae_titles": ["REVIEW", "BRAIN"], "retention_days": 100_000}
KEPT = ("id", "state", "reason", "patient_id", "accession", "series_uid", "frames", "created")


def rows(path, sql):
    with closing(sqlite3.connect(path)) as ledger:
        return ledger.execute(sql).fetchall()


def test_the_ledger_opens_whole_and_leaves_a_copy_to_go_back_to(old):
    queries = [f"SELECT {', '.join(KEPT)} FROM jobs", "SELECT * FROM events", "PRAGMA user_version"]
    queries.append("SELECT id, sop_uid, path FROM instances")
    jobs, events, version, instances = before = [rows(old / "ledger.sqlite", q) for q in queries]
    ledger = Ledger(old)
    assert [rows(old / "ledger.sqlite", q) for q in queries] == [jobs, events, [(3,)], instances]
    assert [rows(old / "ledger-format-1.sqlite", q) for q in queries] == before
    assert version == [(1,)] and not rows(old / "ledger.sqlite", "PRAGMA foreign_key_check")
    first, second = (job for job in ledger.jobs.each() if job.accession == "late")
    assert (first.superseded_by, second.supersedes) == (second.id, first.id)
    assert ledger.history.at_peers(first) == {"pacs": True}
    assert ledger.jobs.outcome(first.id).measurements[0].unit == "mL"


def test_no_command_upgrades_the_ledger_of_a_running_node(old):
    with sole_node(old), pytest.raises(NodeError, match="stop the older node first"):
        Ledger(old)


def test_work_goes_on_and_nothing_delivered_or_discarded_is_sent_again(old, pacs):
    def settled():
        counts = node.ledger.jobs.counts()
        busy = counts["queued"] + counts["running"] + counts["sending"]
        return not (busy or node.ledger.batches.unplanned())

    def states():
        node.until(settled)
        return {job.accession: job.state for job in node.jobs() if job.state != "superseded"}

    def stored():
        return sorted(each.AccessionNumber for each in pacs.received if each.Modality == "SEG")

    def send_again(name, called="ADAPTSEG"):
        node.send(list(map(dcmread, sorted((old.parent / "sent" / name).iterdir()))), called=called)

    def act(action, name):
        (job,) = (job for job in node.jobs() if job.accession == name)
        getattr(node.ledger.actions, action)(job.id, "admin")

    written = [file.read_bytes() for file in old.glob("spool/jobs/*/*/seg-*")]
    with Node(old.parent, pacs_port=pacs.port, routes=ROUTES, node=SETTINGS) as node:
        held = ("review", "shipped", "incomplete")
        assert states() == {
            **dict.fromkeys(["expired", "eyes", "late"], "delivered"),
            **dict.fromkeys(["waiting", "released", "queued", "arriving"], "delivered"),
            **dict.fromkeys(["discarded", "discarded, gone"], "discarded"),
            **dict.fromkeys([*held, "mixed"], "held"),
            "skipped": "skipped",
        }
        assert stored() == ["arriving", "queued", "released", "waiting"]

        for name in held:
            act("release", name)
        assert {states()[name] for name in held} == {"delivered"}
        for seg in (s for s in pacs.received if s.Modality == "SEG" and s.AccessionNumber in held):
            assert any(seg.SOPInstanceUID.encode() in content for content in written)

        node.configure(routes=[each | {"review": False} for each in ROUTES])
        node.process.send_signal(signal.SIGHUP)
        node.until(lambda: "reloaded" in node.log)
        before, sent = states(), stored()
        for name in ("expired", "eyes", "late", "discarded", "discarded, gone", "released"):
            send_again(name)
        send_again("shipped", called="BRAIN")
        assert (states(), stored()) == (before, sent)

        act("retry", "discarded")
        act("retry", "discarded, gone")
        assert states()["discarded"] == states()["discarded, gone"] == "held" and stored() == sent
