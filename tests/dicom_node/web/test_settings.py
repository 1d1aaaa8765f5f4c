"""Peers and routes through their forms, and edits by hand beside them."""

import html
import os
import re
import tomllib
from io import BytesIO

import pytest
from requests import Request

from dicom_node.config.load import load_config
from dicom_node.config.peer import Peer
from dicom_node.config.running import publish
from dicom_node.planning.routes import Route
from dicom_node.web.logins import IDLE_SECONDS
from dicom_node.web.pages import trial
from dicom_node.web.pages.peer_form import PeerForm
from dicom_node.web.pages.route_form import BESIDE_MATCH, RouteForm
from kit.consoles import words
from kit.phantoms import photograph, slices

ARCHIVE = {"name": "web", "kind": "dicomweb", "url": "https://127.0.0.1/dicom-web"}
EYES = {"model": "retinal-vessels", "send_to": "pacs"}


def written(console):
    return tomllib.loads(console.path.read_text())


def seen(admin):
    return re.search(r'name="seen" value="(\w+)"', admin.get("/routes").text)[1]


def uploads(*datasets):
    for number, dataset in enumerate(datasets):
        dataset.save_as(file := BytesIO(), enforce_file_format=True)
        yield "files", (f"../image {number}", file.getvalue())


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
    assert "Changed peer new (port)" in words(admin.fill("/peers/new/edit", port=""))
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
        ({"port": "dicom"}, "Port A port is a number"),
        ({"tls": "true"}, "needs a [tls] table"),
        ({"kind": "dicomweb", "url": "archive"}, "valid URL"),
    ],
)
def test_a_bad_peer_comes_back_with_the_cause_and_what_was_typed(console, admin, typed, why):
    text, form = console.path.read_text(), {"name": "ct", "ae_title": "CT", "host": "127.0.0.1"}
    response = admin.submit("/peers/new", **form | typed)
    assert response.status_code == 400 and why in words(response)
    assert f'id="{list(typed)[-1]}-fault"' in response.text
    assert all(f'value="{value}"' in html.unescape(response.text) for value in typed.values())
    assert console.path.read_text() == text


@pytest.mark.parametrize(("key", "user"), [("token", ""), ("password", "node")])
def test_a_secret_is_never_shown_and_never_follows_a_new_url(console, admin, key, user):
    admin.submit("/peers/new", **ARCHIVE, user=user, **{key: "s3cret"})
    admin.fill("/peers/web/edit", seg_form="strict")
    moved = admin.fill("/peers/web/edit", url="https://127.0.0.2/")
    assert f"Give the {key} again" in words(moved)
    peer = written(console)["peers"]["web"]
    assert (peer[key], peer.get("user", "")) == ("s3cret", user)
    assert not any(
        "s3cret" in admin.get(p).text for p in ("/peers", "/peers/web/edit", "/activity")
    )
    admin.fill("/peers/web/edit", user="", **{f"drop_{key}": "true"})
    assert key not in written(console)["peers"]["web"]


def test_a_form_that_is_saved_untouched_changes_nothing():
    peer = {"ae_title": "A", "host": "h", "port": 1, "also_from": ["::1"], "tls": False}
    assert PeerForm.showing("a", peer).table(peer) == peer
    route = {
        "model": "m",
        "match": {"0008,0060": ["MR", 'a"='], "Rows": {"min": 1, "not": {"one_of": [5]}}},
        "called_ae": {"regex": "^A\\d"},
        "review": False,
        "report": False,
        "rtstruct": True,
        "send_to": ["b", "a"],
    }
    assert RouteForm.showing([route], 1).table(route) == route


def test_a_route_is_added_raised_changed_and_removed(console, admin):
    admin.submit("/routes/2/remove", seen=seen(admin))
    conditions = 'Modality = "XC"\r\n\r\nAnatomicRegionSequence.CodeValue = 81745001\r\nframes = 1'
    page = words(admin.submit("/routes/new", **EYES, conditions=conditions, review="true"))
    assert "Route 2 Modality is XC" in page and "Number of frames is 1" in page
    admin.submit("/routes/2/raise", seen=(stale := seen(admin)))
    assert "have changed since" in words(admin.submit("/routes/1/remove", seen=stale))
    assert "CodeValue = 81745001" in admin.read("/routes/1/edit")
    admin.fill("/routes/1/edit", conditions="", overlay="false", review=[])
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
        ({"conditions": "Rows = {min = 2, max = 1}"}, "Rows: min (2) is above max"),
        ({"conditions": "frames = true"}, "frames: True is not a condition"),
        ({"send_to": []}, "at least one peer"),
        ({"send_to": ["gone"]}, "the peer gone has been removed"),
        ({"unsuited": "drop"}, "it must be 'skip'"),
    ],
)
def test_a_bad_route_comes_back_with_the_cause(console, admin, typed, why):
    response = admin.submit("/routes/new", **EYES | typed)
    (fault,) = re.findall(f'id="{next(iter(typed))}-fault".*?>(.*?)<', response.text)
    assert why.lower() in html.unescape(fault).lower() and "routes[" not in response.text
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
    assert "segmented OP 1 frame in 1 file ../image 0 taken by route 1 (retinal-vessels)" in page
    assert (
        "skipped CT T1 phantom 25 frames in 25 files ../image 1 … ../image 25 no route takes it"
        in page
    )
    assert "failed <i>.txt" in page and not list(console.ledger.jobs.each())


@pytest.mark.parametrize(
    ("titles", "why"),
    [({"calling_ae": "CT9"}, "no peer has this AE title"), ({"called_ae": "X"}, "it called X")],
)
def test_a_trial_refuses_whom_the_node_would(admin, titles, why):
    page = words(admin.submit("/routes/try", files=list(uploads(photograph())), **titles))
    assert "would be refused" in page and why in page and "taken by" not in page


def test_an_upload_is_bounded_by_count_size_and_free_disk(console, admin):
    too_many = [("files", ("a", b""))] * (trial.LIMITS.files + 1)
    assert "Too many files" in words(admin.submit("/routes/try", files=too_many))
    request = admin.prepare_request(Request("POST", f"{admin.url}/routes/try", files=too_many[:1]))
    request.headers["Content-Length"] = str((trial.LIMITS.megabytes << 20) + 1)
    request.headers["Connection"] = "close"
    assert admin.send(request).status_code == 413
    console.path.write_text(console.path.read_text().replace("mb = 0", f"mb = {10**12}"))
    assert admin.submit("/routes/try", files=list(uploads(photograph()))).status_code == 507


def edit_by_hand(console, old, new):
    text = console.path.read_text()
    assert old in text
    console.path.write_text(text.replace(old, new, 1))


def test_the_forms_have_every_key_so_that_a_save_drops_none():
    assert set(Peer.model_fields) <= set(PeerForm.LABELS)
    assert set(Route.model_fields) - {"match", *BESIDE_MATCH} <= set(RouteForm.LABELS)


def test_two_edits_of_a_peer_are_both_kept_once_the_difference_is_shown(console, admin):
    opened, port = admin.get("/peers/pacs/edit"), written(console)["peers"]["pacs"]["port"]
    admin.fill("/peers/pacs/edit", port="105", host="127.0.0.2")
    refused = admin.fill(opened, ae_title="MINE", host="127.0.0.3")
    assert refused.status_code == 400 and written(console)["peers"]["pacs"]["ae_title"] == "PACS"
    assert f"Host 127.0.0.1 127.0.0.2 yours, which would replace it Port {port} 105 their" in words(
        refused
    )
    assert admin.fill(refused).ok
    assert written(console)["peers"]["pacs"] == {
        "ae_title": "MINE",
        "host": "127.0.0.3",
        "port": 105,
    }


def test_a_token_set_meanwhile_is_neither_shown_undone_nor_sent_elsewhere(console, admin):
    admin.submit("/peers/new", **ARCHIVE)
    opened = admin.get("/peers/web/edit")
    edit_by_hand(console, "[peers.web]", '[peers.web]\ntoken = "${ARCHIVE_TOKEN}"')
    refused = admin.fill(opened, url="https://127.0.0.2/")
    assert "Bearer token (secret) (changed)" in words(refused)
    assert "ARCHIVE_TOKEN" not in refused.text
    assert "Give the token again" in words(admin.fill(refused))
    assert admin.fill(refused, url=ARCHIVE["url"], seg_form="strict").ok
    assert written(console)["peers"]["web"]["token"] == "${ARCHIVE_TOKEN}"


def test_a_form_says_when_its_next_save_would_lose_a_token(console, admin):
    admin.submit("/peers/new", **ARCHIVE, token="old")
    opened = admin.get("/peers/web/edit")
    admin.fill("/peers/web/edit", token="new")
    assert "(changed) their change" in words(admin.fill(opened))
    assert "(changed) yours, which would" in words(admin.fill(opened, drop_token="true"))
    admin.submit("/peers/web/remove")
    assert "adds it again, without its token" in words(admin.fill(opened))


@pytest.mark.parametrize("token", ["${HOME}", "a${PATH}b", "${ARCHIVE_TOKEN}"])
def test_no_form_sends_an_environment_variable_anywhere_new(console, admin, token):
    console.path.write_text(
        f'{console.path.read_text()}[peers.web]\nurl = "{ARCHIVE["url"]}"\n'
        'token = "${ARCHIVE_TOKEN}"\n'
    )
    text = console.path.read_text()
    for response in (
        admin.submit("/peers/new", **ARCHIVE | {"name": "other"}, token=token),
        admin.fill("/peers/web/edit", token=token, url="https://127.0.0.2/"),
        admin.fill("/peers/pacs/edit", kind="dicomweb", url="https://127.0.0.2/", token=token),
    ):
        assert "only on the node's host" in words(response)
    assert console.path.read_text() == text


def test_a_form_whose_entry_was_removed_offers_to_add_it_again(console, admin):
    admin.submit("/peers/new", **ARCHIVE)
    peer, route = admin.get("/peers/web/edit"), admin.get("/routes/1/edit")
    admin.submit("/peers/web/remove")
    admin.submit("/routes/1/remove", seen=seen(admin))
    (kept,) = written(console)["routes"]
    for opened in (peer, route):
        refused = admin.fill(opened)
        assert "someone has removed" in words(refused) and admin.fill(refused).ok
    assert "web" in written(console)["peers"] and written(console)["routes"][0] == kept
    gone = admin.get("/peers/gone/edit")
    assert gone.url.endswith("/peers") and "No peer is named" in words(gone)


def test_a_route_is_followed_when_it_moves_and_compared_when_it_changes(console, admin):
    opened = admin.get("/routes/1/edit")
    admin.submit("/routes/2/raise", seen=seen(admin))
    assert "Changed route 2 (report)" in words(admin.fill(opened, report="false"))
    refused = admin.fill(opened, overlay="false")
    assert "Measurement report true false their change" in words(refused) and admin.fill(refused).ok
    brain, eyes = written(console)["routes"]
    assert (eyes["report"], eyes["overlay"], "report" in brain) == (False, False, False)


def test_a_typed_token_outlasts_an_error_and_a_broken_file(console, admin):
    refused = admin.fill("/peers/new", **ARCHIVE | {"name": "a b"}, token="s3cret")
    edit_by_hand(console, "[node]", "[node")
    assert "not valid TOML" in words(refused := admin.fill(refused, name="web"))
    edit_by_hand(console, "[node\n", "[node]\n")
    assert admin.fill(refused).ok and written(console)["peers"]["web"]["token"] == "s3cret"


def test_what_was_typed_outlasts_the_session_and_is_not_saved_unasked(console, admin):
    text, opened = console.path.read_text(), admin.get("/peers/new")
    console.ledger.clock.time += IDLE_SECONDS
    assert "nothing was done" in words(admin.fill(opened, **ARCHIVE, token="s3cret"))
    back = admin.log_in()
    assert "your session had ended" in words(back) and console.path.read_text() == text
    assert admin.fill(back).ok and written(console)["peers"]["web"]["token"] == "s3cret"

    opened = admin.get("/routes/1/edit")
    admin.log_in()  # as in another tab
    assert "Back to what you typed" in words(admin.fill(opened, send_to=["pacs", "web"]))
    assert admin.fill("/routes/1/edit").ok
    assert written(console)["routes"][0]["send_to"] == ["pacs", "web"]


def test_pages_show_what_the_node_runs_on_whatever_becomes_of_the_file(console, admin):
    edit_by_hand(
        console, "\n[web]", '\n[peers.web]\nurl = "https://127.0.0.1/"\ntoken = "s3cret"\n[web]'
    )
    publish(load_config(console.path), console.ledger)
    assert "Apply the file" not in admin.read("/peers")
    assert "s3cret" not in console.settings.running().model_dump_json()
    backup = console.path.with_name("backup")
    backup.write_text(console.path.read_text().replace('"PACS"', '"OLD"').replace("s3cret", "old"))
    os.utime(backup, (0, 0))
    backup.rename(console.path)
    page = admin.read("/peers")
    assert "(peers.pacs, peers.web)" in page and "pacs PACS" in page and "OLD" not in page
    assert "apply the file first" in words(admin.submit("/peers/pacs/echo"))
    assert "has changed since" in words(admin.fill("/peers", "/peers/pacs/remove"))
    for spoil in (lambda: console.path.write_text("[node"), console.path.unlink):
        spoil()
        assert re.search("keeps its old settings.*pacs PACS", admin.read("/peers"))
        assert "Route 2" in admin.read("/routes")


def test_removing_what_results_wait_for_is_warned_of(console, admin):
    admin.submit("/peers/new", **ARCHIVE)
    console.ledger.segment(console.ledger.queued(peers=("web", "pacs"), review=True))
    assert "It has yet to get 1 result." in admin.get("/peers").text
    assert "1 result(s) that wait for it" in words(admin.submit("/peers/pacs/remove"))
    assert "will not go there" in words(admin.submit("/peers/web/remove"))


def test_a_route_that_can_never_match_says_so(admin):
    assert "never match" not in admin.read("/routes")
    added = admin.submit("/routes/new", **EYES, conditions='Modality = "op"\nRows = 5')
    assert re.search("Route 3 .*It can never match: route 1 takes", words(added))
    admin.submit("/routes/3/raise", seen=seen(admin))
    assert "never match" not in words(admin.submit("/routes/2/raise", seen=seen(admin)))
