"""An admin's first day, in Chromium, with a real node and a real Orthanc."""

import os
import re
import signal
import socket

import pytest
import requests
from playwright.sync_api import expect

from tests.consoles import PASSWORD, Visitor, browser_at
from tests.nodes import Node, children, cli
from tests.peers import LOOPBACK, Orthanc, free_port
from tests.phantoms import save, slices

GREEN_PIXELS = """async () => {
  const image = document.querySelector("frame-viewer img");
  await image.decode();
  const canvas = new OffscreenCanvas(image.naturalWidth, image.naturalWidth).getContext("2d");
  canvas.drawImage(image, 0, 0);
  const { data } = canvas.getImageData(0, 0, image.naturalWidth, image.naturalWidth);
  return data.filter((red, at) => at % 4 === 0 && data[at + 1] > red + 20).length;
}"""


def open_console(node):
    assert cli("password", "--config", node.config, input=PASSWORD).returncode == 0
    node.until(lambda: "the console is at" in node.log)
    return f"http://{LOOPBACK}:{node.settings['web']['port']}"


def test_from_a_refused_pacs_to_a_released_result(tmp_path):
    def press(name, role="button"):
        page.get_by_role(role, name=name, exact=True).click()

    def sees(text):
        expect(page.locator("main")).to_contain_text(text, timeout=120_000)

    node = Node(tmp_path, peers=None, routes=None, web={"port": free_port()})
    orthanc, series = Orthanc(tmp_path / "orthanc", node_port=node.port), slices()
    with node, orthanc, browser_at(open_console(node)) as page:
        page.goto("/peers")
        page.get_by_label("Password").fill(PASSWORD)
        press("Log in")
        sees("No caller has been refused")
        with pytest.raises(requests.HTTPError):
            orthanc.route(series[:1])
        sees("no peer has this AE title")

        press("Add as a peer", "link")
        page.get_by_label("Port").fill(str(orthanc.port))
        press("Save")
        sees("Added peer pacs; the node is using it now")
        press("Echo")
        sees("The echo succeeded")

        page.goto("/routes/new")
        page.get_by_label("Model", exact=True).fill("solid")
        page.get_by_label("Conditions").fill('Modality = "MR"')
        page.get_by_label("pacs").check()
        page.get_by_label("Hold every result").check()
        press("Save")
        page.get_by_label("DICOM files").set_input_files(save(series, tmp_path / "upload"))
        press("Try")
        sees("taken by route 1 (solid)")
        assert not list((node.data_dir / "uploads").iterdir())

        press("Jobs", "link")
        sees("No jobs yet")
        orthanc.route(series)
        expect(page.get_by_role("row", name="Job 1 held PHANTOM-1")).to_be_visible(timeout=120_000)
        page.set_viewport_size({"width": 800, "height": 720})  # rows become cards
        number, state = (cell.bounding_box() for cell in page.locator(".lead > *").all())
        assert number["x"] + number["width"] <= state["x"]
        press("Job 1", "link")
        sees("Slice 15 of 25")  # through the middle of the phantom's larger blob
        picture = page.locator("frame-viewer img")
        assert page.evaluate(GREEN_PIXELS) > 1000
        first = picture.get_attribute("src")
        picture.hover()
        page.mouse.wheel(0, 100)
        sees("Slice 16 of 25")
        expect(picture).not_to_have_attribute("src", first, timeout=60_000)

        press("Discard")  # it asks first, and Playwright says no
        assert node.jobs()[0].state == "held" and not orthanc.find("SEG")
        press("Release")
        sees(re.compile("Job 1 delivered.*released.*console:127.0.0.1", re.DOTALL))
        assert len(orthanc.find("SEG")) == 1
    assert "PHANTOM" not in node.log and "unexpected" not in node.log


def test_a_busy_port_a_frozen_console_and_a_hand_edit_leave_the_node_receiving(tmp_path):
    node = Node(tmp_path, routes=[], web={"port": (port := free_port())})
    with socket.create_server((LOOPBACK, port)) as squatter, node:
        node.until(lambda: f"cannot listen at http://{LOOPBACK}:{port}: Address" in node.log)
        (console,) = children(node)
        assert os.getpriority(os.PRIO_PROCESS, console) == min(os.nice(0) + 10, 19)
        os.kill(console, signal.SIGSTOP)
        try:
            node.send(slices()[:1])
        finally:
            os.kill(console, signal.SIGCONT)
        squatter.close()
        admin = Visitor(open_console(node))
        assert admin.get("/healthz").ok and admin.log_in().ok
        assert node.log.count("cannot listen") == 1 and "Traceback" not in node.log

        node.configure(peers={"ct": {"ae_title": "CT", "host": LOOPBACK}})
        assert "edited since the node read it" in admin.read("/peers")
        admin.submit("/reload")
        assert "Apply the file" not in admin.read("/peers")
        node.send(slices()[:1], calling="CT")
