"""The worklist and its decisions, on the node's real stages."""

import logging

import pytest
from pydicom import uid

from dicom_node.web.logins import IDLE_SECONDS
from dicom_node.web.readers import OPEN_SECONDS, SAME_LOOK_SECONDS
from kit.consoles import Visitor, words
from kit.nodes import cli
from kit.phantoms import photograph
from kit.studies import images_in, study_of


@pytest.fixture
def console(reviewing_console):
    return reviewing_console


@pytest.fixture
def colleague(console):
    with Visitor(console.url) as visitor:
        visitor.log_in(name="remy")
        yield visitor


def hold(node, count=1, **attributes):
    for number in range(1, count + 1):
        own = {"PatientID": f"P{number}", "StudyInstanceUID": uid.generate_uid()}
        node.send([photograph(**own | attributes)])
        node.run(1)


def decide(visitor, page, action, **typed):
    return visitor.fill(page, f"{page.url.removeprefix(visitor.url)}/{action}", **typed)


def test_names_are_shown_from_the_images_and_kept_nowhere(node, console, reviewer, caplog):
    caplog.set_level(logging.INFO)
    named = {"SpecificCharacterSet": "ISO_IR 192", "PatientName": "Zwölf^<b>Ida=山田^太郎"}
    hold(node, **named, PatientBirthDate="19610412", ImageLaterality="L")
    assert "Zwölf, <b>Ida · 山田, 太郎 P1 OP Left eye 2024-01-02" in reviewer.read("/review")
    page = reviewer.get("/jobs/1")
    for fact in ("Zwölf, <b>Ida", "Born 1961-04-12", "Side Left eye", "Model flat 1"):
        assert fact in words(page)
    listed = cli("jobs", "--config", console.path).stdout
    assert "Zwölf, <b>Ida · 山田, 太郎 | P1 | 2024-01-02 | Left eye" in listed
    decide(reviewer, page, "discard", reason="Another reason", note="typed text")
    assert "Another reason: typed text" in reviewer.read("/jobs/1")
    assert "Zw" not in caplog.text and "typed text" not in caplog.text
    assert not any("Zwölf" in line or "1961-" in line for line in node.database.iterdump())
    node.expire()
    reviewer.log_in(name="rita")
    assert "Name not kept Patient ID P1" in reviewer.read("/jobs/1")


def test_two_reviewers_are_given_different_results(node, reviewer, colleague):
    hold(node, 4)
    mine, theirs = reviewer.get("/review/next"), colleague.get("/review/next")
    assert (mine.url[-1], theirs.url[-1]) == ("1", "2")
    assert (mine := decide(reviewer, mine, "release")).url.endswith("/jobs/3")
    assert (theirs := decide(colleague, theirs, "discard", reason="x")).url.endswith("/jobs/4")
    assert "No other result is free" in words(colleague.get("/review/next?after=4"))
    assert "rita is reading it" in colleague.read("/review")
    node.wait(OPEN_SECONDS)
    assert colleague.get("/review/next").url.endswith("/jobs/3")
    assert node.run(1) == ["delivered", "discarded", "held", "held"]


@pytest.mark.parametrize(
    ("first", "second", "state"),
    [("release", "discard", "delivered"), ("discard", "release", "discarded")],
)
def test_the_second_decision_on_a_result_is_told_of_the_first(
    node, reviewer, colleague, first, second, state
):
    hold(node)
    mine, theirs = reviewer.get("/jobs/1"), colleague.get("/jobs/1")
    assert "rita is reading this result too" in words(theirs)
    decide(reviewer, mine, first, reason="x")
    page = words(decide(colleague, theirs, second, reason="x"))
    assert "Nothing was done" in page and f"{first.rstrip('e')}ed by rita" in page
    assert node.run(1) == [state]
    looks = [e.actor.split()[0] for e in node.ledger.audit.timeline(1) if e.action == "viewed"]
    assert looks == ["rita", "remy"]


@pytest.mark.parametrize("path", ["/jobs/1", "/jobs/1/masks"])
def test_a_look_is_audited_however_it_is_asked_for_and_once_while_it_lasts(node, reviewer, path):
    hold(node)
    for pause, looks in ((0, 1), (0.6, 1), (0.6, 1), (1, 2)):
        node.wait(pause * SAME_LOOK_SECONDS)
        assert reviewer.get(path, headers={"X-Refresh": "1"}).ok
        assert [event.action for event in node.ledger.audit.timeline(1)].count("viewed") == looks


def test_a_release_while_late_slices_arrive_leads_to_the_new_job(node, reviewer):
    *early, late = images_in(*study_of("t1ce", AccessionNumber="Ä7").values())
    node.send(early)
    assert "12 images from PACS" in reviewer.read("/jobs", q="ä7")
    assert "images from PACS" not in reviewer.read("/jobs", q="B")
    assert node.run(31) == [] and "waiting for more series" in reviewer.read("/jobs", q="phantom")
    assert node.run() == ["held"]
    page = reviewer.get("/jobs/1")
    node.send([late])
    waiting = decide(reviewer, page, "release")
    assert "was not released" in words(waiting) and "is released" not in words(waiting)
    node.run(31)
    assert node.run() == ["superseded", "held"] and not node.segs()
    for led in (
        reviewer.get(waiting.url.removeprefix(reviewer.url)),
        decide(reviewer, page, "release"),
    ):
        assert led.url.endswith("/jobs/2") and "replaces job 1" in words(led)


def test_a_release_after_the_session_has_ended_says_that_it_did_not_happen(node, reviewer):
    hold(node)
    page = reviewer.get("/jobs/1")
    node.wait(IDLE_SECONDS)
    assert "nothing was done" in words(decide(reviewer, page, "release"))
    back = reviewer.log_in(name="rita")
    assert back.url.endswith("/jobs/1") and "nothing was done (release)" in words(back)
    assert node.run(1) == ["held"]


def test_a_result_says_what_the_pacs_has_of_its_study(node, reviewer):
    hold(node, 2, StudyInstanceUID="1.2.3")
    assert "Nothing has been sent of this study" in reviewer.read("/jobs/2")
    node.act("release", 1)
    node.run(1)
    assert "pacs has the result of job 1 , under another patient ID" in reviewer.read("/jobs/2")


def test_the_shell_decides_on_several_and_goes_on_past_a_refusal(node, console):
    hold(node, 4)
    released = cli("jobs", "release", 1, 9, 2, "--config", console.path)
    assert released.returncode == 1 and released.stderr == "dicom-node: there is no job 9\n"
    discarded = cli("jobs", "discard", 3, 4, "--reason", "blurred", "--config", console.path)
    assert discarded.returncode == 0 and node.ledger.audit.timeline(4)[-1].detail == "blurred"
    assert node.run(1) == ["delivered", "delivered", "discarded", "discarded"]
