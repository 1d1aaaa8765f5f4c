"""What `fetch` asks for, which answers it believes, and when it waits."""

from datetime import date

import pytest

from dicom_node.backfill import pull
from dicom_node.backfill.query import Query, Study
from dicom_node.errors import ConfigError, NodeError
from dicom_node.ledger.signals import Signal
from tests.ledgers import Desk
from tests.phantoms import item

MAY, JUNE = date(2024, 5, 1), date(2024, 6, 1)


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ({"accession": " ", "modality": "MR"}, "say which studies"),
        ({"patient_id": "*"}, "exact values"),
        ({"since": JUNE, "until": MAY}, "is after"),
    ],
)
def test_a_query_that_would_not_mean_what_it_says_is_refused(keys, why):
    with pytest.raises(ConfigError, match=why):
        Query(**keys)


def test_a_range_may_be_open_and_an_id_need_not_be_ascii():
    assert Query(until=MAY).identifier().StudyDate == "-20240501"
    request = Query(patient_id="Ü1", since=MAY).identifier()
    assert (request.StudyDate, request.SpecificCharacterSet) == ("20240501-", "ISO_IR 192")


@pytest.mark.parametrize(
    ("changes", "is_taken"),
    [
        ({}, True),
        ({"ModalitiesInStudy": None}, True),
        ({"ModalitiesInStudy": "CT"}, False),
        ({"PatientID": "P10"}, False),
        ({"StudyDate": "20240602"}, False),
        ({"StudyDate": "20240430"}, False),
        ({"StudyInstanceUID": ""}, False),
    ],
)
def test_a_peers_loose_match_is_not_fetched(changes, is_taken):
    answer = {"StudyInstanceUID": "1.2", "PatientID": "P1", "StudyDate": "20240601"}
    answer = item(**answer | {"ModalitiesInStudy": ["SR", "MR"]} | changes)
    query = Query(patient_id="P1", since=MAY, until=JUNE, modality="mr")
    assert bool(query.study(answer)) == is_taken


def test_a_study_is_pulled_only_once_live_work_is_done(tmp_path, monkeypatch):
    ledger, study = Desk(tmp_path), Study("7", "", "")

    class Archive:
        name = "pacs"

        def move(self, study):
            assert ledger.states() == ["sending"]
            ledger.arrive("2", study=study.uid)
            return 1

    with pytest.raises(NodeError, match="not running"):
        pull.pull(Archive(), study, ledger, actor="test")
    ledger.signals.send(Signal.HEARTBEAT)
    live = ledger.queued()
    monkeypatch.setattr(pull.time, "sleep", lambda _: ledger.segment(live))
    assert pull.pull(Archive(), study, ledger, actor="test") == "1 object(s)"
    assert ledger.plan("2").backfill
