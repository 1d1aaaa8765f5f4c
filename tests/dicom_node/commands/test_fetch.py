"""What `fetch` asks for, which answers it believes, and when it waits."""

from datetime import date

import pytest
from pynetdicom import AE, evt
from pynetdicom.dsutils import encode

from dicom_node.backfill import pull
from dicom_node.backfill.archive import FIND, Archive, StoppedShortError
from dicom_node.backfill.query import Query, Study
from dicom_node.backfill.search import find
from dicom_node.config.schema import Config
from dicom_node.errors import ConfigError, NodeError
from dicom_node.ledger.signals import Signal
from dicom_node.reader.header import Header
from kit.ledgers import Desk
from kit.peers import LOOPBACK, Orthanc, free_port
from kit.phantoms import item, photograph

MAY, JUNE = date(2024, 5, 1), date(2024, 6, 1)


def as_header(answer):
    return Header.read(encode(answer, True, True), until=lambda _: False)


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
        ({"ModalitiesInStudy": "CT, MR"}, True),
        ({"PatientID": "P10"}, False),
        ({"PatientID": ""}, False),
        ({"StudyDate": None}, False),
        ({"StudyDate": "2024.05.20"}, True),
        ({"StudyDate": "20240602"}, False),
        ({"StudyDate": "20240430"}, False),
        ({"StudyInstanceUID": ""}, False),
        ({"StudyInstanceUID": "*"}, False),
        ({"StudyInstanceUID": "1.2.ab"}, True),
    ],
)
def test_a_peers_loose_match_is_not_fetched(changes, is_taken):
    answer = {"StudyInstanceUID": "1.2", "PatientID": "P1", "StudyDate": "20240601"}
    answer = item(**answer | {"ModalitiesInStudy": ["SR", "MR"]} | changes)
    query = Query(patient_id="P1", since=MAY, until=JUNE, modality="mr")
    assert bool(query.study(as_header(answer))) == is_taken


def test_a_study_is_pulled_only_once_live_work_is_done(tmp_path, monkeypatch):
    ledger, study = Desk(tmp_path), Study("7", "", ())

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


def archive_at(port):
    peer = {"ae_title": "PACS", "host": LOOPBACK, "port": port}
    return Archive(Config(node={}, peers={"pacs": peer}), "pacs")


def studies_on(*days):
    return [
        {"StudyInstanceUID": f"2.25.{n}", "StudyDate": f"202405{day:02}", "PatientID": "P1"}
        for n, day in enumerate(days, 1)
    ]


def test_a_query_that_orthanc_caps_is_split_or_else_refused(tmp_path):
    with Orthanc(tmp_path, node_port=free_port(), LimitFindResults=3) as orthanc:
        orthanc.upload([photograph(**study) for study in studies_on(1, 2, 9, 20, 20, 20, 31)])
        orthanc.upload([photograph(StudyInstanceUID="2.25.99", StudyDate="", PatientID="P2")])
        archive = archive_at(orthanc.port)
        assert len(find(archive, Query(until=date(2024, 5, 19)), limit=100)) == 3
        assert len(find(archive, Query(since=MAY), limit=100)) == 7
        with pytest.raises(NodeError, match="over 1 studies"):
            find(archive, Query(since=MAY), limit=1)
        with pytest.raises(NodeError, match="caps its answers to a query, here at 3"):
            find(archive, Query(patient_id="P1"), limit=100)


class Careless:
    """An archive that matches only on dates, if that, and ends its answers as it is told."""

    name = "pacs"

    def __init__(self, studies, *, cap=100, says_so=False, reads_dates=True):
        self.studies, self.cap, self.says_so, self.reads_dates = studies, cap, says_so, reads_dates
        self.queries = 0

    def find(self, request):
        self.queries += 1
        first, _, last = (request.StudyDate if self.reads_dates else "").partition("-")
        found = [each for each in self.studies if first <= each["StudyDate"] <= (last or "9")]
        yield from (as_header(item(**each)) for each in found[: self.cap])
        if self.says_so and len(found) > self.cap:
            raise StoppedShortError


@pytest.mark.parametrize("says_so", [False, True])
def test_a_cap_loses_no_study_even_if_the_archive_reports_success(says_so):
    def found(*days):
        archive = Careless(studies_on(*days), cap=3, says_so=says_so)
        return len(find(archive, Query(until=JUNE), limit=100))

    assert (found(1, 2, 3, 4, 5, 5, 9, 31), found(7, 7, 7), found()) == (8, 3, 0)
    with pytest.raises(NodeError, match="caps its answers"):
        found(1, 7, 7, 7, 7)


def test_an_archive_that_ignores_dates_is_not_asked_for_every_day():
    archive = Careless(studies_on(1, 15, 31), reads_dates=False)
    assert len(find(archive, Query(since=MAY, until=JUNE), limit=100)) == 3
    assert len(find(archive, Query(since=date(2024, 5, 2)), limit=100)) == 2
    assert archive.queries < 10


def test_an_archive_that_ignores_a_key_gives_no_other_studies_and_that_is_said(caplog):
    assert find(Careless(studies_on(1, 2)), Query(accession="A1"), limit=100) == []
    assert "left out 2 answer(s) in which pacs states no AccessionNumber" in caplog.text


@pytest.mark.parametrize(
    ("matches", "status", "why"),
    [
        (1, 0xC000, "caps its answers"),
        (0, 0xA700, "0xA700: it may be busy, or find too many"),
        (0, 0xC000, "status 0xC000: it must know ADAPTSEG"),
    ],
)
def test_a_query_that_ends_in_a_failure_is_explained(matches, status, why):
    answers = [*((0xFF00, item(**study)) for study in studies_on(1)[:matches]), (status, None)]
    ae, port = AE("PACS"), free_port()
    ae.add_supported_context(FIND)
    ae.start_server((LOOPBACK, port), False, evt_handlers=[(evt.EVT_C_FIND, lambda _: answers)])
    try:
        with pytest.raises(NodeError, match=why):
            find(archive_at(port), Query(patient_id="P1"), limit=100)
    finally:
        ae.shutdown()


def test_an_undated_study_in_every_answer_does_not_hide_a_cap():
    class Generous(Careless):
        def find(self, request):
            yield as_header(item(StudyInstanceUID="2.25.99", StudyDate=""))
            yield from super().find(request)

    archive = Generous(studies_on(*range(1, 11)), cap=3)
    assert len(find(archive, Query(since=MAY, until=JUNE), limit=100)) == 10


def test_an_id_may_come_back_in_undeclared_utf_8():
    answer = item(StudyInstanceUID="1.2", PatientID="Ä12".encode().decode("latin-1"))
    assert Query(patient_id="Ä12").study(as_header(answer))
