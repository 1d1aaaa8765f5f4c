"""The worklist, the roles and the forms, as people meet them in Chromium."""

import re
import tomllib

import pytest
from playwright.sync_api import expect

from dicom_node.web.logins import IDLE_SECONDS
from kit.consoles import Visitor, log_in, page_at
from kit.phantoms import photograph
from kit.studies import images_in, study_of


@pytest.fixture
def console(reviewing_console):
    return reviewing_console


@pytest.fixture
def page(console, browser):
    with page_at(browser, console.url) as page:
        page.goto("/")
        yield page


def hold(node, *patients):
    for patient in patients:
        node.send([photograph(PatientID=patient)])
        node.run(0)


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def sees(page, text):
    expect(page.locator("main")).to_contain_text(text, use_inner_text=True)


def test_a_reviewer_clears_the_worklist_by_the_keyboard_alone(node, page):
    def at_job(number, *keys):
        page.wait_for_url(f"**/jobs/{number}")
        for key in keys:
            page.keyboard.press(key)

    hold(node, "P1", "P2", "P3")
    log_in(page, "rita")
    page.wait_for_load_state()
    assert page.get_by_role("navigation").inner_text().split() == ["Review3", "Jobs", "Models"]
    for key in ("ArrowDown", "ArrowDown", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    at_job(1, "r", "Escape", "Enter", "n")  # a slip of the finger sends nothing
    at_job(2, "d", "2", "Tab", "r", "m", "Enter")
    at_job(3, "r", "Enter")
    at_job(1)
    sees(page, "Job 3 is released")
    assert node.run(0) == ["held", "discarded", "delivered"]
    *_, discarded, why = node.ledger.audit.timeline(2)
    assert (discarded.actor, why.detail) == ("rita at console:127.0.0.1", "It misses a finding: rm")
    page.goto("/peers")
    sees(page, "That is for admins")


def test_a_double_click_on_release_does_not_release_the_next_result(node, page):
    hold(node, "P1", "P2")
    log_in(page, "rita")
    press(page, "Job 1", "link")
    press(page, "Release")
    page.wait_for_url("**/jobs/2")
    page.get_by_role("button", name="Release", exact=True).hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    press(page, "Review", "link")
    page.wait_for_url("**/review")
    assert node.run(0) == ["delivered", "held"]


def test_removing_a_user_clears_their_screen(node, console, page):
    hold(node, "P1")
    log_in(page, "rita")
    sees(page, "Phantom, Test")
    console.users.remove("rita", actor="test")
    page.wait_for_url("**/login?*")


def test_a_row_stays_under_the_pointer_while_a_study_arrives(node, page):
    hold(node, "P1")
    log_in(page)
    row = page.get_by_role("row", name="P1")
    row.hover()
    place = row.bounding_box()
    hold(node, "P2")
    node.act("discard", 1)
    node.send(study_of("t1")["t1"])
    expect(row).to_contain_text("discarded")
    assert row.bounding_box() == place and page.get_by_text("There is news").is_visible()
    page.mouse.move(0, 0)
    expect(page.get_by_role("row", name="P2")).to_be_visible()


def test_a_release_during_late_slices_ends_on_the_new_job(node, page):
    *early, late = images_in(*study_of().values())
    node.send(early)
    node.run()
    log_in(page, "rita")
    press(page, "Job 1", "link")
    node.send([late])
    press(page, "Release")
    sees(page, "Job 1 was not released")
    assert node.run() == ["superseded", "held"]
    page.wait_for_url("**/jobs/2")
    sees(page, "which replaces job 1")


def test_a_form_outlasts_an_error_another_edit_and_its_session(node, console, page):
    log_in(page)
    page.goto("/peers/other/edit")
    page.get_by_label("AE title").fill("MINE")
    page.get_by_label("Port").fill("dicom")
    press(page, "Save")
    expect(page.get_by_label("Port")).to_have_accessible_description(re.compile("a number from 1"))
    expect(page.get_by_label("Port")).to_be_focused()
    page.get_by_label("Port").fill("104")
    with Visitor(console.url) as colleague:
        node.wait(60)  # the simulated node answers no reload, so it must count as stopped
        colleague.log_in()
        colleague.fill("/peers/other/edit", host="127.0.0.2")
    press(page, "Save")
    expect(page.get_by_role("row", name="Host 127.0.0.1 127.0.0.2")).to_be_visible()
    node.wait(IDLE_SECONDS)
    press(page, "Save")
    sees(page, "nothing was done")
    log_in(page)
    press(page, "Save")
    sees(page, "Changed peer other (ae_title, port)")
    peer = tomllib.loads(console.path.read_text())["peers"]["other"]
    assert (peer["ae_title"], peer["host"], peer["port"]) == ("MINE", "127.0.0.2", 104)
