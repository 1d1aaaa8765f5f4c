import sqlite3

import pytest

from dicom_node.errors import NodeError
from dicom_node.ledger import Ledger, migrations


def test_a_ledger_from_a_newer_version_is_refused(desk, tmp_path):
    sqlite3.connect(tmp_path / "ledger.sqlite").execute("PRAGMA user_version = 99")
    with pytest.raises(NodeError, match="format 99"):
        Ledger(tmp_path)


def test_a_damaged_ledger_is_one_clear_error(tmp_path):
    (tmp_path / "ledger.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(NodeError, match="cannot open the ledger"):
        Ledger(tmp_path)


def test_a_migration_keeps_the_jobs_and_is_all_or_nothing(desk, tmp_path, monkeypatch):
    job, script = desk.queued(), tmp_path / "next.sql"
    monkeypatch.setattr(
        migrations, "MIGRATIONS", (*migrations.MIGRATIONS, migrations.Migration(script))
    )
    script.write_text("CREATE TABLE more (a);\nNONSENSE;\n")
    with pytest.raises(NodeError):
        Ledger(tmp_path)
    script.write_text("CREATE TABLE more (a);\n")
    assert Ledger(tmp_path).jobs.get(job.id) == job


def test_refusals_are_counted_bounded_and_kept_to_one_line(desk):
    for number in [*range(300), 299]:
        desk.clock.time += 1
        desk.audit.refuse(calling_ae=f"X{number}\n\x1b", called_ae="N", host="::1", reason="no")
    refusals = desk.audit.refusals()
    assert len(refusals) == 200
    assert (refusals[0].calling_ae, refusals[0].count) == ("X299  ", 2)
