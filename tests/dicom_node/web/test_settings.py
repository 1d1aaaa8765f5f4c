"""Peers and routes through their forms, and edits by hand beside them."""

import html
import re
import tomllib
from io import BytesIO

import pytest
from requests import Request

from dicom_node.web.pages import trial
from dicom_node.web.pages.peers import PeerForm
from dicom_node.web.pages.route_form import RouteForm
from tests.consoles import words
from tests.phantoms import photograph, slices

ARCHIVE = {"name": "web", "kind": "dicomweb", "url": "https://127.0.0.1/dicom-web"}
EYES = {"model": "retinal-vessels", "send_to": "pacs"}


def written(console):
    return tomllib.loads(console.path.read_text())


def seen(admin):
    return re.search(r'name="seen" value="(\w+)"', admin.get("/routes").text)[1]


def uploads(*datasets):
    for dataset in datasets:
        dataset.save_as(file := BytesIO(), enforce_file_format=True)
        yield "files", ("../image", file.getvalue())


def test_a_peer_is_added_changed_and_removed(console, admin):
    text = console.path.read_text()
    form = {
        "name": "new",
        "ae_title": " CT 1 ",
        "host": "127.0.0.1",
        "also_from": "::1, 10.0.0.0/8",
    }
    assert "Added peer new" in words(admin.submit("/peers/new", **form, port="104"))
    assert written(console)["peers"]["new"]["also_from"] == ["::1", "10.0.0.0/8"]
    assert 'value="CT 1"' in admin.get("/peers/new/edit").text
    assert "Changed peer new (port)" in words(admin.submit("/peers/new/edit", **form))
    assert "it has no port" in words(admin.submit("/peers/new/echo"))
    assert "Route 1 sends to pacs" in words(admin.submit("/peers/pacs/remove"))
    admin.submit("/peers/new/remove")
    assert console.path.read_text() == text


@pytest.mark.parametrize(
    ("typed", "why"),
    [
        ({"name": "pacs"}, "already"),
        ({"name": 'a"]\n[web'}, "letters, digits"),
        ({"name": ""}, "letters, digits"),
        ({"ae_title": "A\\B"}, "no backslash"),
        ({"host": "127.0.0.1:104"}, "without a port"),
        ({"port": "70000"}, "65535"),
        ({"port": "dicom"}, "port: must be a valid integer"),
        ({"tls": "true"}, "needs a [tls] table"),
        ({"kind": "dicomweb", "url": "archive"}, "valid URL"),
    ],
)
def test_a_bad_peer_comes_back_with_the_cause_and_what_was_typed(console, admin, typed, why):
    text, form = console.path.read_text(), {"name": "ct", "ae_title": "CT", "host": "127.0.0.1"}
    response = admin.submit("/peers/new", **form | typed)
    assert response.status_code == 400 and why in words(response)
    assert all(f'value="{value}"' in html.unescape(response.text) for value in typed.values())
    assert console.path.read_text() == text


def test_a_token_is_never_shown_and_never_follows_a_new_url(console, admin):
    admin.submit("/peers/new", **ARCHIVE, token="s3cret")
    admin.submit("/peers/web/edit", **ARCHIVE, seg_form="strict")
    moved = admin.submit("/peers/web/edit", **ARCHIVE | {"url": "https://127.0.0.2/"})
    assert "give the token again" in words(moved)
    assert written(console)["peers"]["web"]["token"] == "s3cret"
    assert not any(
        "s3cret" in admin.get(p).text for p in ("/peers", "/peers/web/edit", "/activity")
    )
    admin.submit("/peers/web/edit", **ARCHIVE, drop_token="true")
    assert "token" not in written(console)["peers"]["web"]


def test_a_form_that_is_saved_untouched_changes_nothing():
    peer = {"ae_title": "A", "host": "h", "port": 1, "also_from": ["::1"], "tls": False}
    assert PeerForm.showing("a", peer).table(peer) == peer
    route = {
        "model": "m",
        "match": {"0008,0060": ["MR", 'a"='], "Rows": {"min": 1, "not": {"one_of": [5]}}},
        "called_ae": {"regex": "^A\\d"},
        "review": False,
        "report": False,
        "send_to": ["a", "b"],
    }
    assert RouteForm.showing(route, seen="").table(route) == route


def test_a_route_is_added_raised_changed_and_removed(console, admin):
    admin.submit("/routes/2/remove", seen=seen(admin))
    conditions = 'Modality = "XC"\r\n\r\nAnatomicRegionSequence.CodeValue = 81745001\r\nframes = 1'
    page = words(admin.submit("/routes/new", **EYES, conditions=conditions, review="true"))
    assert "Route 2 Modality is XC" in page and "Number of frames is 1" in page
    admin.submit("/routes/2/raise", seen=(stale := seen(admin)))
    assert "have changed since" in words(admin.submit("/routes/1/remove", seen=stale))
    assert "CodeValue = 81745001" in admin.read("/routes/1/edit")
    admin.submit("/routes/1/edit", **EYES, conditions="", overlay="false", seen=seen(admin))
    admin.submit("/routes/2/remove", seen=seen(admin))
    assert written(console)["routes"] == [
        EYES | {"send_to": ["pacs"], "match": {}, "review": False, "overlay": False}
    ]
    admin.submit("/routes/1/remove", seen=seen(admin))
    assert "No routes yet" in admin.read("/routes")


@pytest.mark.parametrize(
    ("typed", "why"),
    [
        ({"model": "liver"}, "unknown model 'liver'"),
        ({"conditions": "Modality = MR"}, "with text in quotes"),
        ({"conditions": "Rows = " + "1" * 5000}, "cannot read the condition"),
        ({"conditions": "Rows = " + "[" * 5000}, "cannot read the condition"),
        ({"conditions": 'Modalty = "MR"'}, "did you mean Modality?"),
        ({"conditions": "Rows = 1\nRows = 2"}, "two conditions"),
        ({"send_to": []}, "at least one peer"),
    ],
)
def test_a_bad_route_comes_back_with_the_cause(console, admin, typed, why):
    assert why in words(admin.submit("/routes/new", **EYES | typed))
    assert len(written(console)["routes"]) == 2


def test_a_bad_edit_by_hand_is_explained_and_the_old_settings_are_shown(console, admin):
    assert "Apply the file" not in admin.read("/peers")
    console.path.write_text(console.path.read_text() + "colour = 1\n")
    for path in ("/peers", "/routes"):
        assert re.search("old settings.*colour: unknown key.*pacs", admin.read(path))
    assert "colour" in words(admin.submit("/peers/new", **ARCHIVE))


def test_a_refused_caller_is_offered_the_remedy_that_fits(console, admin):
    for calling, called in (("PACS", "OTHER"), ("Pacs", "ADAPTSEG"), ("", "")):
        console.ledger.audit.refuse(
            calling_ae=calling, called_ae=called, host="127.0.0.1", reason="no"
        )
    page = admin.read("/peers")
    assert "have it call ADAPTSEG" in page and page.count("Add as a peer") == 1
    assert 'value="pacs-2"' in admin.get("/peers/new?ae_title=Pacs").text


def test_uploaded_files_are_routed_and_not_kept(console, admin):
    files = [*uploads(photograph(), *slices(Modality="CT")), ("files", ("<i>.txt", b"notes"))]
    page = words(admin.submit("/routes/try", files=files))
    assert "segmented OP 1 frame in 1 file taken by route 1 (retinal-vessels)" in page
    assert "skipped CT T1 phantom 25 frames in 25 files no route takes it" in page
    assert "failed <i>.txt" in page and not list(console.ledger.jobs.each())


def test_an_upload_is_bounded_by_count_size_and_free_disk(console, admin):
    too_many = [("files", ("a", b""))] * (trial.LIMITS.files + 1)
    assert "Too many files" in words(admin.submit("/routes/try", files=too_many))
    request = admin.prepare_request(Request("POST", f"{admin.url}/routes/try", files=too_many[:1]))
    request.headers["Content-Length"] = str((trial.LIMITS.megabytes << 20) + 1)
    request.headers["Connection"] = "close"
    assert admin.send(request).status_code == 413
    console.path.write_text(console.path.read_text().replace("mb = 0", f"mb = {10**12}"))
    assert admin.submit("/routes/try", files=list(uploads(photograph()))).status_code == 507
