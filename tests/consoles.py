"""The console over real HTTP: a visitor, and a console with no node, on a clock that tests set."""

import html
import re
import threading
import time
from contextlib import contextmanager
from functools import cache

import requests
from playwright.sync_api import sync_playwright

from dicom_node.config.load import TEMPLATE, load_config
from dicom_node.web.console import Console
from dicom_node.web.password import Hash
from dicom_node.web.process import listener, server
from tests.ledgers import Desk
from tests.needs import program
from tests.ohif import BROWSER_FLAGS
from tests.peers import LOOPBACK

PASSWORD = "correct horse"


def words(response):
    """A page's text, on one line."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


@cache
def cheap_hash():
    fresh = Hash(n=16, p=1)
    return fresh.model_copy(update={"scrypt": fresh.of(PASSWORD)}).model_dump_json()


class Visitor(requests.Session):
    def __init__(self, url):
        super().__init__()
        self.url, self.token, self.trust_env = url, None, False

    def request(self, method, path, **options):
        return super().request(method, self.url + path, timeout=60, **options)

    def log_in(self, password=PASSWORD, **fields):
        response = self.post("/login", data={"password": password, **fields})
        self.token = next(iter(re.findall(r'name="csrf_token" value="(.+?)"', response.text)), None)
        return response

    def submit(self, path, /, *, files=None, **fields):
        return self.post(path, data={"csrf_token": self.token, **fields}, files=files)

    def read(self, path, **query):
        response = self.get(path, params=query)
        assert response.status_code == 200, words(response)
        return words(response)


@contextmanager
def console_in(folder, web=""):
    """On the file that `init` writes, with these keys in [web]. Gives the Console, with a `url`."""
    path = folder / "site.toml"
    path.write_text(f"{TEMPLATE.read_text()}\n[limits]\nfree_disk_mb = 0\n\n[web]\n{web}\n")
    config, ledger = load_config(path), Desk(folder / "var")
    ledger.clock.time = time.time() + 1
    console = Console(path, config, ledger)
    console.logins.password.path.write_text(cheap_hash())
    running = server(console, config.web, config.web.https())
    with listener(LOOPBACK, 0) as listening:
        console.url = config.web.model_copy(update={"port": listening.getsockname()[1]}).url
        thread = threading.Thread(target=running.run, args=([listening],))
        thread.start()
        try:
            yield console
        finally:
            running.should_exit = running.force_exit = True
            thread.join()


@contextmanager
def browser_at(url, **options):
    """A Chromium page. A script's error, or anything that the page's policy blocks, fails."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program("chromium"), args=BROWSER_FLAGS
        )
        page, complaints = browser.new_page(base_url=url, **options), []
        page.set_default_timeout(120_000)
        page.on("pageerror", complaints.append)
        page.on("console", lambda line: "Policy" in line.text and complaints.append(line.text))
        yield page
        assert not complaints, complaints
