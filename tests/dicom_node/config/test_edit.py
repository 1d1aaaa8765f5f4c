"""Edits keep all else in the file, however it is written, and never leave it broken."""

import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from dicom_node.config.edit import Editor
from dicom_node.config.load import TEMPLATE
from dicom_node.errors import ConfigError
from dicom_node.ledger import Ledger

CT = {"ae_title": "CT", "host": "127.0.0.1"}
EYES = {"model": "retinal-vessels", "match": {"Modality": "XC"}, "send_to": ["pacs"]}
PACS = 'ae_title = "PACS", host = "127.0.0.1", port = 1'
ROUTE = 'model = "retinal-vessels"\nsend_to = ["pacs"]'
INLINE = '{ model = "retinal-vessels", send_to = ["pacs"] }'
STYLES = {
    "init": TEMPLATE.read_text(),
    "inline": f"# one\nnode = {{}}\npeers = {{ pacs = {{ {PACS} }} }} # two\nroutes = [{INLINE}]",
    "dotted": f"node = {{}}\npeers.pacs = {{ {PACS} }}\nroutes = [\n  {INLINE}, # one\n]\n",
    "dotted keys": (
        '[node]\n[peers]\npacs.ae_title = "PACS" # one\npacs.host = "::1"\npacs.port = 1\n'
        f"[[routes]]\n{ROUTE}\n"
    ),
    "scattered": (
        '[peers.other]\nae_title = "O"\nhost = "::1"\n'
        f'[[routes]] # one\n{ROUTE}\n\n  [routes.match]\n  Modality = "OP" # two\n'
        "\n# three\n[node]\n"
        '# four\n[ peers."pacs" ]\nae_title = "PACS"\n\n# five\nhost = "::1"\nport = 1\n'
        f"# six\n[[routes]]\n{ROUTE}\n# seven\n[limits]\n# eight"
    ),
    "windows": "\ufeff" + TEMPLATE.read_text().replace("\n", "\r\n"),
}


def editor_of(folder, text=STYLES["init"]):
    (path := folder / "site.toml").write_bytes(text.encode())
    return Editor(path, Ledger(folder / "var"), "someone")


def change(editor, name, values):
    return editor.change_peer(name, values, seen=editor.peer(name))


def comments(text):
    return sorted(line.partition("#")[2].strip() for line in text.splitlines() if "#" in line)


@pytest.mark.parametrize("style", STYLES)
def test_each_edit_does_just_what_it_says_and_keeps_the_comments(tmp_path, style):
    editor = editor_of(tmp_path, STYLES[style])
    wanted = editor.written()
    peers, routes = wanted["peers"], wanted["routes"]

    def check(_said):
        assert editor.written() == wanted
        assert comments(editor.path.read_text()) == comments(STYLES[style])

    peers["ct"] = CT
    check(editor.add_peer("ct", CT))
    peers["pacs"] |= {"port": 104, "also_from": ["::1"]}
    check(change(editor, "pacs", peers["pacs"]))
    routes[0] |= {"review": True, "match": {"Modality": "MR", "Rows": {"min": 2}}}
    check(editor.change_route(1, routes[0], seen=editor.routes_version()))
    routes.append(EYES)
    check(editor.add_route(EYES))
    for number in range(len(routes), 1, -1):
        routes.insert(number - 2, routes.pop(number - 1))
        check(editor.raise_route(number, seen=editor.routes_version()))
    del routes[0], peers["ct"]
    editor.remove_route(1, seen=editor.routes_version())
    check(editor.remove_peer("ct"))
    while routes:
        routes.pop()
        editor.remove_route(len(routes) + 1, seen=editor.routes_version())
    del peers["pacs"]
    editor.remove_peer("pacs")
    assert editor.written() == wanted


def test_new_lines_go_beside_their_kind_and_not_under_the_comments_that_follow(tmp_path):
    editor = editor_of(tmp_path)
    editor.add_peer("ct", CT)
    editor.change_route(1, editor.route(1) | {"report": True}, seen=editor.routes_version())
    text = editor.path.read_text()
    assert '\n\n[peers.ct]\nae_title = "CT"\nhost = "127.0.0.1"\n\n# A DICOMweb' in text
    assert text.index("\nreport = true\n") < text.index("# [limits]")


@pytest.mark.parametrize("style", STYLES)
def test_a_peer_changes_its_kind(tmp_path, style):
    editor = editor_of(tmp_path, STYLES[style])
    change(editor, "pacs", {"url": "https://127.0.0.1/"})
    assert editor.peer("pacs") == {"url": "https://127.0.0.1/"}


def test_the_items_and_conditions_that_stay_keep_their_comments(tmp_path):
    match = 'match.Rows = 1 # rows\nmatch.Modality = [\n  "OP", # new\n  "XC", # old\n]\n'
    editor = editor_of(tmp_path, STYLES["dotted keys"] + match)
    route = editor.route(1) | {"match": {"Rows": 2, "Modality": ["OP", "OT"], "Columns": 3}}
    editor.change_route(1, route, seen=editor.routes_version())
    assert editor.route(1) == route
    assert comments(editor.path.read_text()) == ["new", "one", "rows"]


def test_windows_line_ends_stay(tmp_path):
    editor = editor_of(tmp_path, STYLES["windows"])
    editor.add_peer("ct", CT)
    assert all(line.endswith(b"\r\n") for line in editor.path.read_bytes().splitlines(True))


def test_removing_an_entry_keeps_the_comments_around_it(tmp_path):
    editor = editor_of(tmp_path, STYLES["scattered"])
    editor.remove_route(2, seen=editor.routes_version())
    assert {"six", "seven", "eight"} <= set(comments(editor.path.read_text()))


def test_a_value_that_looks_like_a_header_is_none(tmp_path):
    match = 'match = { StudyDescription = """\n[[routes]]\n""" }'
    editor = editor_of(tmp_path, f"{STYLES['dotted keys']}{match}\n[[routes]]\n{ROUTE}\n")
    editor.remove_route(1, seen=editor.routes_version())
    assert editor.written()["routes"] == [tomllib.loads(ROUTE)]


def test_a_route_that_another_table_splits_is_left_alone(tmp_path):
    editor = editor_of(tmp_path, f"{STYLES['dotted keys']}[limits]\n[routes.match]\nRows = 1\n")
    with pytest.raises(ConfigError, match="by hand"):
        editor.remove_route(1, seen=editor.routes_version())


def test_the_first_peer_and_route_of_a_file(tmp_path):
    editor = editor_of(tmp_path, "[node]")
    editor.add_peer("pacs", CT | {"port": 1})
    editor.add_route(EYES)
    assert tomllib.loads(editor.path.read_text())["routes"] == [EYES]


def test_a_refused_edit_leaves_no_trace(tmp_path):
    editor = editor_of(tmp_path)
    with pytest.raises(ConfigError, match=r"peers\.pacs needs a port"):
        change(editor, "pacs", CT)
    with pytest.raises(ConfigError, match="no route 0"):
        editor.raise_route(1, seen=editor.routes_version())
    assert editor.path.read_text() == STYLES["init"] and not editor.ledger.audit.latest(1)


def test_the_mode_and_a_link_are_kept_and_the_audit_holds_no_value(tmp_path):
    real = editor_of(tmp_path)
    real.path.chmod(0o640)
    (link := tmp_path / "link.toml").symlink_to(real.path)
    editor = Editor(link, real.ledger, "someone")
    editor.add_peer("web", {"url": "https://127.0.0.1/"})
    change(editor, "web", {"url": "https://127.0.0.1/", "token": "s3cret"})
    assert link.is_symlink() and real.path.stat().st_mode & 0o777 == 0o640
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link.toml", "site.toml", "var"]
    (event,) = real.ledger.audit.latest(1)
    assert (event.actor, event.detail) == ("someone", "changed peer web (token)")


def test_edits_at_the_same_moment_are_all_kept(tmp_path):
    editor = editor_of(tmp_path)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: editor.add_peer(f"ct{number}", CT), range(8)))
    assert len(editor.written()["peers"]) == 9


def test_a_peer_that_has_changed_since_it_was_seen_is_left_alone(tmp_path):
    editor = editor_of(tmp_path)
    seen = editor.peer("pacs")
    change(editor, "pacs", seen | {"port": 105})
    with pytest.raises(ConfigError, match="has changed since"):
        editor.change_peer("pacs", seen | {"host": "::1"}, seen=seen)


def test_putting_a_refused_edit_back_undoes_no_edit_by_hand(tmp_path, monkeypatch):
    def refuse(editor):
        editor.path.write_text(f"{editor.path.read_text()}# by hand\n")
        raise ConfigError("refused")

    editor = editor_of(tmp_path)
    monkeypatch.setattr(Editor, "reload", refuse)
    with pytest.raises(ConfigError, match="edited by hand just now"):
        editor.add_peer("ct", CT)
    assert editor.path.read_text().endswith("# by hand\n")


def test_only_a_trusted_author_names_a_variable(tmp_path):
    trusted, peer = editor_of(tmp_path), {"url": "https://127.0.0.1/", "token": "${HOME}"}
    other = replace(trusted, may_name_variables=False)
    with pytest.raises(ConfigError, match="only on the node's host"):
        other.add_peer("web", peer)
    trusted.add_peer("web", peer)
    change(other, "web", peer | {"seg_form": "strict"})
    with pytest.raises(ConfigError, match="only on the node's host"):
        change(other, "web", peer | {"url": "https://127.0.0.2/"})
