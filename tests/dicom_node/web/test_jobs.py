"""Finding a job, reading what happened to it, and acting on it."""

import html
import re
from dataclasses import replace
from datetime import datetime

import pytest

from dicom_node.planning.candidate import Subject
from dicom_node.planning.outcome import Measurement
from kit.consoles import words
from kit.ledgers import outcome_of, planned

MARKUP = '<img src=x>"&'


def add_job(ledger, series, **subject):
    ledger.arrive(series)
    (batch,) = ledger.batches.unplanned()
    job = replace(planned(series, {"1": "images/1"}, "A", ["pacs"]), subjects=(Subject(**subject),))
    ledger.enter(batch, job)


def found(admin, **query):
    ids = [job["id"] for job in admin.get("/api/jobs", params=query).json()]
    page = admin.get("/jobs", params=query).text
    assert [n for n in range(9, 0, -1) if f">Job {n}<" in page] == ids
    return ids


def test_search_by_accession_patient_state_and_date(console, admin):
    ledger, now = console.ledger, console.ledger.clock.time
    for day, patient, accession in ((1, "P-100", "A7"), (2, "P-101", "50%"), (3, "a7-x", "")):
        ledger.clock.time = datetime(2024, 5, day, 23, 59).timestamp()
        add_job(ledger, str(day), patient_id=patient, accession=accession)
    ledger.clock.time = now
    ledger.actions.discard(2, "test")
    assert found(admin, q="", state="", since="", until="") == [3, 2, 1]
    assert found(admin, q=" p-10 ") == [2, 1]
    assert found(admin, q="A7") == [3, 1]
    assert found(admin, q="50%") == found(admin, state="discarded") == [2]
    assert found(admin, q="%") == found(admin, q="' OR 1 --") == []
    assert found(admin, since="2024-05-02") == [3, 2]
    assert found(admin, since="2024-05-02", until="2024-05-02") == [2]
    assert found(admin, q="P", state="queued", until="2024-05-02") == [1]


def test_a_patients_link_finds_that_patient_alone(console, admin):
    for series, patient in enumerate(("P1", "P10", "p1", "P1")):
        add_job(console.ledger, str(series), patient_id=patient, accession=f"A{10**series}")
    page = admin.get("/jobs/1").text
    assert 'href="/jobs?patient=P1"' in page and 'href="/jobs?accession=A1"' in page
    assert found(admin, patient="P1") == [4, 1] and found(admin, accession="A1") == [1]


def test_a_search_ignores_case_in_any_alphabet_and_has_no_wildcards(console, admin):
    for series, patient in enumerate(("ÄÖ-1", "mÜller", "ИВАН", "ΟΔΟΣ", "[a]*?^")):
        add_job(console.ledger, str(series), patient_id=patient)
    for job, typed in enumerate(("äö", "Mu\u0308L", "ива", "οδος", "[A]*?^"), 1):
        assert found(admin, q=typed) == [job]
    assert found(admin, q="*") == found(admin, q="?") == found(admin, q="ao") == []


def test_a_mistyped_date_is_said_at_its_field(admin):
    for path in ("/jobs", "/activity"):
        response = admin.get(path, params={"q": "A7", "since": "31.02.2024"})
        assert "From Give a date from 1970 on" in words(response)
        assert 'value="31.02.2024"' in response.text and 'value="A7"' in response.text
        backwards = admin.get(path, params={"since": "2024-02-02", "until": "2024-02-01"})
        assert "To The last day is before the first" in words(backwards)


def test_the_audit_trail_is_searched_and_paged(console, admin):
    ledger, now = console.ledger, console.ledger.clock.time
    ledger.clock.time = datetime(2024, 5, 1, 23, 59).timestamp()
    ledger.queued()
    ledger.actions.discard(1, "Öykü")
    ledger.clock.time = now
    for number in range(250):
        ledger.audit.record("node", "reloaded", f"number {number}.")
    assert "Öykü" not in admin.read("/activity")
    for query in ({"q": "DISCARD öykü"}, {"job": 1}, {"until": "2024-05-01"}):
        page = admin.read("/activity", **query)
        assert "Öykü" in page and "number" not in page
    seen, link = [], "/activity?q=number"
    while link:
        page = admin.get(link).text
        seen += map(int, re.findall(r"number (\d+)", page))
        link = html.unescape("".join(re.findall(r'href="([^"]+)">Older', page)))
    assert seen == list(reversed(range(250)))


def test_pages_of_a_search_hold_each_job_once(console, admin):
    for series in "12345":
        add_job(console.ledger, series, patient_id="B" if series == "3" else "A&B")
    pages, link = [], "/api/jobs?limit=2&q=A%26"
    while link:
        response = admin.get(link)
        pages.append([job["id"] for job in response.json()])
        link = response.links.get("next", {}).get("url")
    assert pages == [[5, 4], [2, 1]]


@pytest.mark.parametrize(
    "query", ["state=lost", "since=May", "until=9999-12-31", f"before={10**30}", "limit=0", "x=1"]
)
def test_a_bad_search_names_its_key(admin, query):
    response = admin.get(f"/api/jobs?{query}")
    assert response.status_code == admin.get(f"/jobs?{query}").status_code == 400
    assert response.json()["error"].startswith(query.partition("=")[0])


@pytest.mark.parametrize("path", ["/jobs/7", f"/jobs/{10**30}", "/jobs/7/masks", "/api/jobs/7"])
def test_a_job_that_is_not_there(admin, path):
    response = admin.get(path)
    assert response.status_code == 404 and "here is no job" in response.text


def test_a_study_with_no_job_is_shown_as_arriving_or_refused(console, admin):
    assert "No jobs yet" in admin.read("/")
    for sop in "122":
        console.ledger.arrive("1.2.3", sop)
    console.ledger.audit.refuse(calling_ae="CT9", called_ae="X", host="127.0.0.1", reason="unknown")
    page = admin.read("/jobs")
    assert "2 images from PACS" in page and "CT9 at 127.0.0.1 was refused" in page


def test_a_senders_text_stays_text(console, admin):
    add_job(console.ledger, MARKUP, **dict.fromkeys(Subject.model_fields, MARKUP))
    console.ledger.arrive(MARKUP)
    console.ledger.audit.refuse(calling_ae=MARKUP, called_ae=MARKUP, host="::1", reason=MARKUP)
    for path in ("/jobs", "/jobs/1", "/peers", "/activity"):
        response = admin.get(path)
        assert MARKUP in words(response) and "<img src=x" not in response.text
    for response in (
        admin.get("/jobs", params={"q": MARKUP}),
        admin.get("/peers/new", params={"ae_title": MARKUP}),
    ):
        assert 'value="&lt;img src=x&gt;&#34;&amp;"' in response.text


def test_release_retry_and_discard_are_offered_when_they_apply_and_audited(console, admin):
    ledger = console.ledger
    ledger.segment(ledger.queued(hold="a slice is missing"))
    page = admin.read("/jobs/1")
    assert "A slice is missing." in page and "Release Discard" in page
    assert "only a held job" not in words(admin.submit("/jobs/1/release"))
    assert "only a held job" in words(admin.submit("/jobs/1/release"))
    ledger.plan(hold="a slice is missing")
    ledger.deliver()
    assert "will be sent again" in words(admin.submit("/jobs/1/retry"))
    assert "give a reason" in words(admin.submit("/jobs/1/discard", reason=" "))
    assert "is discarded" in words(admin.submit("/jobs/1/discard", reason="Another reason"))
    page = admin.read("/jobs/1")
    assert "To pacs it has this result" in page and "not sent" not in page
    timeline = admin.get("/api/jobs/1").json()["timeline"]
    mine = [event["action"] for event in timeline if event["actor"] == "admin at console:127.0.0.1"]
    assert mine == ["viewed", "released", "retried", "discarded", "reason"]


def test_a_job_that_follows_a_delivered_one_says_what_the_peer_has(console, admin):
    ledger = console.ledger
    ledger.segment(ledger.queued())
    ledger.deliver()
    ledger.arrive(sop="2")
    ledger.segment(ledger.plan(review=True))
    page = admin.read("/jobs/2")
    assert "pacs has the result of job 1" in page and "Nothing has been sent" not in page
    assert "superseded by job 2" in admin.read("/jobs/1")


def test_a_held_job_with_no_result_offers_no_release(console, admin):
    console.ledger.queued(hold="it mixes patients", releasable=False)
    page = admin.read("/jobs/1")
    assert "none to release" in page and "Release" not in page


@pytest.mark.parametrize("values", [(0, 0), (0, 5), (5, 5)])
def test_any_segment_with_none_found_comes_with_the_warning(console, admin, values):
    ledger = console.ledger
    ledger.attempts.start(job := ledger.queued(review=True), "worker")
    measured = tuple(Measurement(label="Tumour", value=value, unit="mL") for value in values)
    outcome = outcome_of(ledger.jobs.spec(job.id))
    ledger.attempts.finish(job, outcome.model_copy(update={"measurements": measured}))
    assert admin.read("/jobs/1").count("None found does not mean") == (0 in values)


def test_a_picture_whose_files_are_gone_says_so(console, admin):
    console.ledger.segment(console.ledger.queued())
    for path in ("/jobs/1/series/1A", "/jobs/1/masks"):
        assert admin.get(path).status_code in (404, 422)
    assert "gone from the spool" in words(admin.get("/jobs/1/masks"))
    assert "no such images" in words(admin.get("/jobs/1/series/other"))
    console.ledger.deliver()
    console.ledger.retention.expire(days=0)
    assert "retention has deleted the images" in admin.read("/jobs/1")
    assert admin.get("/jobs/1/series/1A").status_code == 404
