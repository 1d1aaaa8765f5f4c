"""An admin's first day, in Chromium, with a real node and a real Orthanc."""

import os
import re
import signal
import socket
from pathlib import Path

import pytest
import requests
from playwright.sync_api import expect

from kit.certificates import issue
from kit.consoles import PASSWORD, Visitor, chromium, log_in, page_at, words
from kit.needs import program
from kit.nodes import Node, children, cli, route
from kit.peers import LOOPBACK, Orthanc, Server, free_port
from kit.phantoms import photograph, save, slices

GREEN_PIXELS = """() => {
  const canvas = document.querySelector(".pane.main canvas");
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return data.filter((red, at) => at % 4 === 0 && data[at + 1] > red + 20).length;
}"""
NGINX = """daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path other; uwsgi_temp_path other; scgi_temp_path other;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate console.crt;
        ssl_certificate_key console.key;
        {location}
    }}
}}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def nginx(folder, console_port):
    """With the `location` that the docs give, and one user, rita."""
    docs = Path(__file__).parents[2] / "docs" / "console-access.md"
    (location,) = re.findall(r"```nginx\n(.*?)```", docs.read_text(), re.DOTALL)
    location = location.replace("8080", str(console_port)).replace("/etc/nginx/", "")
    (folder / "users").write_text("rita:{PLAIN}at the hospital\n")
    (folder / "nginx.conf").write_text(NGINX.format(port=(port := free_port()), location=location))
    return Server(
        folder, [program("nginx"), "-e", "stderr", "-p", folder, "-c", "nginx.conf"], port
    )


def open_console(node, scheme="http"):
    assert cli("password", "--config", node.config, input=PASSWORD).returncode == 0
    node.until(lambda: "the console is at" in node.log)
    return f"{scheme}://{LOOPBACK}:{node.settings['web']['port']}"


def test_from_a_refused_pacs_to_a_released_result_over_https(tmp_path, browser):
    def press(name, role="button"):
        page.get_by_role(role, name=name, exact=True).click()

    def sees(text):
        expect(page.locator("main")).to_contain_text(text, timeout=120_000)

    issue(tmp_path, "console")
    web = {"port": free_port(), "certificate": "console.crt", "key": "console.key"}
    node = Node(tmp_path, peers=None, routes=None, web=web)
    orthanc, series = Orthanc(tmp_path / "orthanc", node_port=node.port), slices()
    with (
        node,
        orthanc,
        page_at(browser, open_console(node, "https"), ignore_https_errors=True) as page,
    ):
        page.goto("/peers")
        log_in(page)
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
        assert page.evaluate(GREEN_PIXELS) > 300
        page.locator(".pane.main").hover()
        page.mouse.wheel(0, 100)
        sees("Slice 16 of 25")

        page.get_by_role("button", name="Discard").click()
        press("Cancel")
        assert node.jobs()[0].state == "held" and not orthanc.find("SEG")
        press("Release")
        sees(re.compile("Job 1 delivered.*released.*admin at console:127.0.0.1", re.DOTALL))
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


def test_edits_by_hand_log_nobody_out_and_a_corrected_peer_is_tried_at_once(tmp_path, pacs):
    with Node(tmp_path, web={"port": free_port()}) as node:
        admin = Visitor(open_console(node))
        admin.log_in()
        node.send([photograph()])
        node.until(lambda: any(each.tries for each in node.ledger.deliveries.of(1)))
        node.ledger.jobs._db.run("UPDATE deliveries SET tries = 20, next_try = 0")
        node.until(lambda: node.ledger.deliveries.of(1)[0].tries > 20)  # the next is in 5 minutes

        opened = admin.get("/peers/pacs/edit")
        node.configure(node={"ae_title": "RENAMED"}, web={"proxies": ["127.0.0.2"]})
        assert "ADAPTSEG is running" in admin.read("/peers")
        saved = words(admin.fill(opened, port=pacs.port))
        assert "RENAMED is running" in saved and "other edits (node, web)" in saved
        node.reaches("delivered")
        node.until(lambda: node.log.count("the console is at") == 2)
        admin.close()
        assert "Apply the file" not in admin.read("/peers") and "admin Log out" in admin.read("/")


def test_behind_nginx_a_signed_on_reviewer_releases_a_result(tmp_path, browser, pacs):
    web = {"port": free_port(), "proxies": [LOOPBACK], "user_header": "X-Remote-User"}
    node = Node(tmp_path, pacs_port=pacs.port, routes=[route("solid", "MR", review=True)], web=web)
    authority = issue(tmp_path / "nginx", "console")["ca"]
    with node, nginx(tmp_path / "nginx", web["port"]) as proxy:
        node.send(slices())
        assert node.cli("users", "add", "rita", "--no-password").returncode == 0
        open_console(node)
        node.reaches("held")
        url, rita = f"https://{LOOPBACK}:{proxy.port}", ("rita", "at the hospital")
        with Visitor(url) as script:
            script.verify, script.headers["X-Remote-User"] = authority, "admin"
            assert script.get("/peers").status_code == 401
            assert script.get("/peers", auth=rita).status_code == 403
            assert script.get("/api/jobs", auth=rita).json()[0]["state"] == "held"
        credentials = dict(zip(("username", "password"), rita, strict=True))
        with page_at(browser, url, ignore_https_errors=True, http_credentials=credentials) as page:
            page.goto("/")
            page.keyboard.press("n")
            page.wait_for_selector("study-viewer[aria-busy=false]")
            assert page.evaluate(GREEN_PIXELS) > 300
            page.get_by_role("button", name="Release").click()
            node.reaches("delivered")
        people = [(e.action, e.actor) for e in node.ledger.audit.timeline(1) if " at " in e.actor]
        assert people == [(each, "rita at console:127.0.0.1") for each in ("viewed", "released")]
