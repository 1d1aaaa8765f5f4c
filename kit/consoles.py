"""The console over real HTTP: a visitor, and a console with no node, on a clock that tests set."""

import html
import re
import threading
import time
from contextlib import contextmanager
from functools import cache
from html.parser import HTMLParser

import requests
import tomlkit
from playwright.sync_api import expect, sync_playwright

from dicom_node.config.load import TEMPLATE, load_config
from dicom_node.ledger.signals import Signal
from dicom_node.web.console import Console
from dicom_node.web.process import listener, server
from dicom_node.web.users import Hash, Role, Stored, User
from kit.ledgers import Desk
from kit.needs import program
from kit.ohif import BROWSER_FLAGS
from kit.peers import LOOPBACK

PASSWORD = "correct horse"
TIMEOUT_MS = 120_000


def words(response):
    """A page's text, on one line."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


@cache
def cheap_hash():
    fresh = Hash(n=16, p=1)
    return fresh.model_copy(update={"scrypt": fresh.of(PASSWORD)})


class Forms(HTMLParser):
    """What a browser would post from each form of a page, by the form's action."""

    def __init__(self, text):
        super().__init__()
        self.fields, self._ids, self._form, self._open = {}, {}, None, None
        self._apart = []
        self.feed(text)
        for form, name, value in self._apart:
            self._ids[form][name] = [value]

    def handle_starttag(self, tag, attributes):
        own = dict(attributes)
        is_sent = own.get("type") not in ("checkbox", "radio") or "checked" in own
        if tag == "form":
            self._form = self._ids[own.get("id")] = self.fields[own.get("action")] = {}
        elif "form" in own:
            self._apart.append((own["form"], own["name"], own["value"]))
        elif tag in ("select", "textarea"):
            self._open = tag, own["name"]
        elif tag == "option" and "selected" in own:
            self._form[self._open[1]] = [own["value"]]
        elif tag == "input" and "name" in own and is_sent:
            self._form.setdefault(own["name"], []).append(own.get("value", ""))

    def handle_data(self, data):
        if self._open and self._open[0] == "textarea":
            self._form[self._open[1]] = [data.replace("\n", "\r\n")]

    def handle_endtag(self, tag):
        if self._open and tag == self._open[0]:
            self._open = None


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

    def fill(self, page, action=None, /, **typed):
        """Post a form of a page, which is a response or a path, with `typed` filled in."""
        page = self.get(page) if isinstance(page, str) else page
        forms = Forms(page.text).fields
        action = action or list(forms)[-1]
        return self.post(action, data=forms[action] | typed)

    def read(self, path, **query):
        response = self.get(path, params=query)
        assert response.status_code == 200, words(response)
        return words(response)


@contextmanager
def console_in(folder, web=""):
    """On the file that `init` writes, with these keys in [web]. Gives the Console, with a `url`."""
    path = folder / "site.toml"
    path.write_text(f"{TEMPLATE.read_text()}\n[limits]\nfree_disk_mb = 0\n\n[web]\n{web}\n")
    ledger = Desk(folder / "var")
    ledger.clock.time = time.time() + 1
    with serving(path, ledger) as console:
        yield console


@contextmanager
def console_of(simulation, **web):
    """The console of a simulated node, which counts as running until its clock is moved."""
    for name, model in simulation.models.items():
        (simulation.folder / name).symlink_to(model.bundle.path)
    path = simulation.folder / "node.toml"
    tables = simulation.config.model_dump(mode="json", exclude_none=True)
    path.write_text(tomlkit.dumps(tables | {"web": web}))
    simulation.ledger.signals.send(Signal.HEARTBEAT)
    with serving(path, simulation.ledger) as console:
        yield console


@contextmanager
def serving(path, ledger):
    """A console whose users are the admin "admin" and the reviewers "rita" and "remy"."""
    config = load_config(path)
    console = Console(path, config.node.data_dir, ledger)
    users = [
        User(
            name=name, role=Role.ADMIN if name == "admin" else Role.REVIEWER, password=cheap_hash()
        )
        for name in ("admin", "rita", "remy")
    ]
    console.users.path.write_text(Stored(users=users).model_dump_json())
    console.config()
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
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=BROWSER_FLAGS)


@contextmanager
def page_at(browser, url, **options):
    """A page of 1280×800. A script's error, or anything that the page's policy blocks, fails."""
    page = browser.new_page(base_url=url, viewport={"width": 1280, "height": 800}, **options)
    complaints = []
    page.set_default_timeout(TIMEOUT_MS)
    expect.set_options(timeout=TIMEOUT_MS)
    page.on("pageerror", complaints.append)
    page.on("console", lambda line: "Policy" in line.text and complaints.append(line.text))
    try:
        yield page
    finally:
        page.context.close()
    assert not complaints, complaints


def log_in(page, name="admin"):
    """From the login page, by the keyboard."""
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.locator("header .user")).to_have_text(name)
