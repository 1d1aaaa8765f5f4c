"""The OHIF viewer, served on loopback beside an Orthanc's DICOMweb, and a browser to drive it."""

import json
import subprocess
import tarfile
import threading
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

import requests
from playwright.sync_api import sync_playwright

from kit.needs import missing, program
from kit.peers import LOOPBACK

VERSION = "3.12.10"
CACHE = Path(__file__).resolve().parents[1] / ".cache"
SOURCE = {
    "name": "orthanc",
    "qidoRoot": "/dicom-web",
    "wadoRoot": "/dicom-web",
    "imageRendering": "wadors",
    "thumbnailRendering": "wadors",
    "enableStudyLazyLoad": True,
    "omitQuotationForMultipartRequest": True,
    "bulkDataURI": {"enabled": False},
}
CONFIG = {
    "routerBasename": "/",
    "extensions": [],
    "modes": [],
    "showStudyList": True,
    "showWarningMessageForCrossOrigin": False,
    "showCPUFallbackMessage": False,
    "investigationalUseDialog": {"option": "never"},
    "defaultDataSourceName": "orthanc",
    "dataSources": [
        {
            "namespace": "@ohif/extension-default.dataSourcesModule.dicomweb",
            "sourceName": "orthanc",
            "configuration": SOURCE,
        }
    ],
}
# The package's own versions of these scripts name remote hosts.
SCRIPTS = {
    "/app-config.js": f"window.config = {json.dumps(CONFIG)};",
    "/init-service-worker.js": "",
}
BROWSER_FLAGS = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--enable-unsafe-swiftshader",  # WebGL without a GPU
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}",
]


def built_viewer():
    """The folder of the built viewer, which npm fetches the first time."""
    folder = CACHE / f"ohif-{VERSION}"
    if not folder.exists():
        CACHE.mkdir(exist_ok=True)
        with TemporaryDirectory(dir=CACHE) as scratch:
            command = [program("npm"), "pack", "--ignore-scripts", f"@ohif/app@{VERSION}"]
            if subprocess.run(command, cwd=scratch, capture_output=True).returncode:
                missing(f"needs the npm package @ohif/app {VERSION}, which could not be fetched")
            with tarfile.open(next(Path(scratch).glob("*.tgz"))) as package:
                package.extractall(scratch, filter="data")
            with suppress(OSError):  # another test process was quicker
                Path(scratch, "package", "dist").rename(folder)
    return folder


class Site(SimpleHTTPRequestHandler):
    """The viewer's files, with /dicom-web passed on to Orthanc so that both share an origin."""

    def __init__(self, orthanc_url, *arguments, **keywords):
        self.orthanc_url = orthanc_url
        super().__init__(*arguments, **keywords)

    def do_GET(self):
        if self.path.startswith("/dicom-web/"):
            headers = {name: self.headers[name] for name in ("Accept", "Host")}
            answer = requests.get(self.orthanc_url + self.path, headers=headers, timeout=120)
            self.answer(answer.status_code, answer.headers.get("Content-Type", ""), answer.content)
        elif self.path in SCRIPTS:
            self.answer(200, "text/javascript", SCRIPTS[self.path].encode())
        else:
            self.path = "/index.html" if self.path.startswith("/viewer") else self.path
            super().do_GET()

    def answer(self, status, kind, content):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def viewer(orthanc):
    """A browser page whose relative addresses start at the viewer."""
    handler, chromium = partial(Site, orthanc.url, directory=built_viewer()), program("chromium")
    with ThreadingHTTPServer((LOOPBACK, 0), handler) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            browser = playwright.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)
            page = browser.new_page(
                base_url=f"http://{LOOPBACK}:{server.server_port}",
                viewport={"width": 1280, "height": 760},
            )
            page.set_default_timeout(120_000)
            page.add_init_script("localStorage.setItem('shownTours', '[\"basicViewerTour\"]')")
            yield page
        finally:
            server.shutdown()
