"""Backfill from a real Orthanc, and from DCMTK."""

import json
import subprocess

import pytest

from dicom_node.backfill.archive import Archive
from dicom_node.config.load import load_config
from dicom_node.sender.errors import PeerError
from kit.needs import program
from kit.nodes import Node, route
from kit.peers import LOOPBACK, Orthanc, Server, free_port
from kit.phantoms import photograph, save


def study(number, patient, **more):
    return photograph(
        StudyInstanceUID=f"2.25.{number}",
        AccessionNumber=f"ACC{number}",
        PatientID=patient,
        StudyDate=f"2024010{number}",
        **more,
    )


def test_studies_are_fetched_by_accession_patient_or_date(tmp_path):
    def fetch(*options, status=0):
        done = node.cli("fetch", "pacs", "--json", *options)
        assert done.returncode == status, done.stderr
        assert "SECRET" not in done.stdout + done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()] or done.stderr

    def found(*options):
        return [int(each["study_uid"][-1]) for each in fetch(*options)]

    with Orthanc(tmp_path / "orthanc") as orthanc:
        orthanc.upload([study(1, "SECRET-A"), study(2, "SECRET-B"), study(3, "SECRET-B")])
        node = Node(tmp_path, pacs_port=orthanc.port, routes=[route("flat", "OP")])
        assert "it must know ADAPTSEG" in fetch("--accession", "ACC1", status=1)
        orthanc.call("PUT", "/modalities/node", json=["ADAPTSEG", LOOPBACK, free_port()])
        assert found("--since", "2024-01-01", "--until", "20240102", "--dry-run") == [2, 1]
        assert "over 2 studies match" in fetch("--since", "2024-01-01", "--limit", 2, status=1)
        assert "no such study" in fetch("--accession", "ACC9")
        assert "not running" in fetch("--accession", "ACC1", status=1)
        with node:
            (lost,) = fetch("--accession", "ACC1", status=1)  # Orthanc has a wrong port for us
            assert lost["state"] == "failed" and "ADAPTSEG" in lost["reason"]
            orthanc.call("PUT", "/modalities/node", json=["ADAPTSEG", LOOPBACK, node.port])
            assert found("--accession", "ACC1") + found("--patient", "SECRET-B") == [1, 3, 2]
            node.send([study(4, "LIVE")])
            jobs = node.reaches(*["delivered"] * 4)
            assert found("--accession", "ACC1") == [1]  # again, now with our own results in it
            node.reaches(*["delivered"] * 4, *["skipped"] * 3)
        assert {job.accession for job in jobs if not job.backfill} == {"ACC4"}
        assert len(orthanc.find("SEG")) == 4


DCMQRSCP = """
HostTable BEGIN
node = (ADAPTSEG, 127.0.0.1, {port})
HostTable END
AETable BEGIN
PACS images RW (9, 9mb) ANY
AETable END
"""


def test_dcmtk_sends_a_study_only_to_a_title_that_it_knows(tmp_path):
    node = Node(tmp_path, routes=[], node={"ae_title": "STRANGER", "extra_ae_titles": ["ADAPTSEG"]})
    (tmp_path / "qr.cfg").write_text(DCMQRSCP.format(port=node.port))
    files = save(
        [study(1, "A"), study(2, "B"), mr := study(1, "A", Modality="MR")], tmp_path / "images"
    )
    subprocess.run([program("dcmqridx"), tmp_path / "images", *files], check=True)
    dcmqrscp = [program("dcmqrscp"), "--config", "qr.cfg", node.pacs_port]
    with node, Server(tmp_path, dcmqrscp, node.pacs_port):
        done = node.cli("fetch", "pacs", "--patient", "B")
        assert done.returncode == 1 and "does not know where STRANGER is" in done.stdout
        node.configure(node={"ae_title": "ADAPTSEG"})
        done = node.cli("fetch", "pacs", "--patient", "B")
        assert done.stdout == "fetched  20240102  2.25.2  1 object(s)\n", done
        assert [job.accession for job in node.reaches("skipped")] == ["ACC2"]

        done = node.cli("fetch", "pacs", "--since", "2024-01-01", "--modality", "mr", "--dry-run")
        assert done.stdout == "found    20240101  2.25.1  MR OP\n", done  # it ignores that key
        archive = Archive(load_config(node.config), "pacs")
        assert archive.move_series(mr.StudyInstanceUID, mr.SeriesInstanceUID) == 1
        with pytest.raises(PeerError, match="sent nothing"):
            archive.move_series(mr.StudyInstanceUID, "2.25.9")
