"""Users, as admins manage them in the console."""

import pytest

from dicom_node.errors import ConfigError
from dicom_node.web.users import Role
from kit.consoles import PASSWORD, Visitor, words


def is_in(visitor):
    return visitor.get("/review", allow_redirects=False).status_code == 200


def test_an_admin_adds_a_user_and_the_audit_trail_names_both(console, admin, stranger):
    added = admin.fill("/users", name="o'neil@example.org", password="long enough")
    assert "Added user o'neil@example.org (reviewer)" in words(added)
    assert stranger.log_in("long enough", name="O'Neil@example.org").url.endswith("/review")
    assert [event.actor.split()[0] for event in console.ledger.audit.latest(2)] == [
        "o'neil@example.org",
        "admin",
    ]


@pytest.mark.parametrize(
    "typed", [{"name": "RITA"}, {"name": "a:b"}, {"name": "../x"}, {"password": ""}]
)
def test_a_bad_user_is_refused_at_its_field(console, admin, typed):
    response = admin.fill("/users", **{"name": "new", "password": PASSWORD} | typed)
    assert f'id="{next(iter(typed))}-fault"' in response.text and len(console.users.all()) == 3


@pytest.mark.parametrize(
    ("change", "typed"),
    [("remove", {}), ("role", {"role": "admin"}), ("password", {"password": "another one"})],
)
def test_a_change_ends_the_sessions_of_that_user_alone(admin, reviewer, change, typed):
    assert "That is you" in words(admin.submit(f"/users/ADMIN/{change}", **typed))
    admin.submit(f"/users/rita/{change}", **typed)
    assert is_in(admin) and not is_in(reviewer)
    assert reviewer.get("/api/jobs", auth=("rita", PASSWORD)).ok == (change == "role")


def test_users_change_their_own_password(console, reviewer):
    elsewhere, new = Visitor(console.url), {"new": "another one", "again": "another one"}
    elsewhere.log_in(name="rita")
    assert "not your password" in words(reviewer.fill("/account", old="wrong", **new))
    assert "differ" in words(reviewer.fill("/account", old=PASSWORD, **new | {"again": "x"}))
    assert "is changed" in words(reviewer.fill("/account", old=PASSWORD, **new))
    assert is_in(reviewer) and not is_in(elsewhere)
    assert elsewhere.log_in("another one", name="rita").ok


@pytest.mark.parametrize("text", ["", "[]", '{"format": 3, "users": []}'])
def test_a_file_of_users_that_cannot_be_read_lets_nobody_in_and_is_kept(console, admin, text):
    console.users.path.write_text(text)
    assert not is_in(admin)
    with pytest.raises(ConfigError, match="damaged, or needs a newer"):
        console.users.add("new", Role.ADMIN, None, actor="test")
    assert console.users.path.read_text() == text
