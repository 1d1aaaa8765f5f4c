"""Nothing opens without the password, and nothing changes without a form's token."""

import re

import pytest

from dicom_node.config.web import Web
from dicom_node.errors import ConfigError
from dicom_node.web.app import create_app
from dicom_node.web.logins import IDLE_SECONDS, LONGEST_SECONDS
from dicom_node.web.users import Hash, Role
from kit.certificates import issue
from kit.consoles import PASSWORD, Visitor, console_in, words


def addresses(console):
    """Every method and path that the console serves, apart from the login and the open ones."""
    values = {"job_id": "1", "number": "1", "name": "pacs", "action": "discard", "key": "k"}
    app = create_app(console, Web())
    return [
        (method.upper(), re.sub(r"\{(\w+)\}", lambda name: values[name[1]], path))
        for path, methods in app.openapi()["paths"].items()
        for method in methods
        if path not in ("/login", "/healthz", "/metrics")
    ]


def is_in(visitor, **options):
    return visitor.get("/jobs", allow_redirects=False, **options).status_code == 200


def test_every_address_needs_a_login(console, stranger):
    found = addresses(console)
    assert len(found) > 20
    for method, path in [*found, ("GET", "/docs"), ("GET", "/api/anything")]:
        response = stranger.request(method, path, allow_redirects=False)
        if path.startswith("/api/"):
            assert (response.status_code, list(response.json())) == (401, ["error"])
        else:
            assert response.headers["Location"].startswith("/login?"), path


def test_every_change_needs_its_own_sessions_token(console, admin, stranger):
    job, text = console.ledger.queued(), console.path.read_text()
    stranger.log_in()
    for path in (path for method, path in addresses(console) if method == "POST"):
        for form in ({}, {"csrf_token": stranger.token}, {"csrf_token": "é"}):
            assert admin.post(path, data=form).status_code == 403, path
        elsewhere = {"Sec-Fetch-Site": "same-site"}
        assert (
            admin.post(path, data={"csrf_token": admin.token}, headers=elsewhere).status_code == 403
        )
    assert (console.ledger.jobs.get(1), console.path.read_text()) == (job, text)


def test_a_reviewer_reaches_no_setting_by_any_address(console, reviewer):
    text, users = console.path.read_text(), console.users.all()
    allowed = ("/review", "/jobs", "/api/jobs", "/models", "/account", "/logout")
    barred = [each for each in addresses(console) if each[1] != "/"]
    barred = [(method, path) for method, path in barred if not path.startswith(allowed)]
    assert len(barred) >= 20
    form = {"csrf_token": reviewer.token, "name": "x", "role": "admin", "password": PASSWORD}
    for method, path in barred:
        for spelling in (path, f"{path}/", f"/%{ord(path[1]):x}{path[2:]}"):
            response = reviewer.request(method, spelling, data=form if method == "POST" else None)
            assert response.status_code == 403 and "for admins" in words(response), spelling
    assert (console.path.read_text(), console.users.all()) == (text, users)


def test_a_reviewer_is_shown_no_setting(console, reviewer):
    console.ledger.audit.refuse(calling_ae="CT9", called_ae="X", host="127.0.0.1", reason="no")
    console.path.write_text("secret = 1")
    assert reviewer.get("/").url.endswith("/review")
    for path in ("/review", "/jobs", "/models", "/account"):
        page = reviewer.get(path).text
        assert not re.search(r'"/(peers|routes|users|activity|reload)|CT9|secret', page), path


def test_a_script_gives_a_name_and_its_own_password(console, stranger):
    console.users.add("Zoë", Role.REVIEWER, Hash.new("her own one"), actor="test")
    for name, password, status in (
        ("zoë", "her own one", 200),
        ("admin", "her own one", 401),
        ("Zoë", PASSWORD, 401),
        ("s3cret", PASSWORD, 401),
    ):
        assert stranger.get("/api/jobs", auth=(name.encode(), password)).status_code == status
    assert [event.detail for event in console.ledger.audit.latest(3)] == [
        "no such user",
        "wrong password for Zoë",
        "wrong password for admin",
    ]


def test_only_a_declared_proxy_names_the_user(tmp_path):
    def get(console, name, path="/review", scheme="https"):
        headers = {"X-Forwarded-Proto": scheme, "X-User": name}
        return Visitor(console.url).get(path, headers=headers, allow_redirects=False)

    with console_in(tmp_path, 'proxies = ["127.0.0.1"]\nuser_header = "X-User"') as console:
        assert "rita" in words(get(console, "RITA")) and get(console, "rita", "/api/jobs").ok
        assert get(console, "rita", "/peers").status_code == 403
        assert "eve is not a user here" in words(get(console, "eve")).lower()
        assert get(console, "").status_code == get(console, "rita", "/", "http").status_code == 303
        assert get(console, "rita", scheme="http").headers["Location"].startswith("/login")
        assert [e.action for e in console.ledger.audit.latest(9)] == ["logged in"]
        console.users.remove("rita", actor="test")
        assert get(console, "rita").status_code == 403
    for web in ('proxies = ["127.0.0.2"]\nuser_header = "X-User"', 'proxies = ["127.0.0.1"]'):
        with console_in(tmp_path, web) as console:
            assert get(console, "admin").headers["Location"].startswith("/login")


def test_without_a_password_no_page_opens(console, stranger):
    console.users.path.unlink()
    assert "dicom-node password" in stranger.read("/peers")
    assert stranger.log_in("").status_code == stranger.log_in().status_code == 401
    assert stranger.get("/api/jobs", auth=("admin", PASSWORD)).status_code == 401


def test_forms_and_scripts_share_a_throttle_that_stops_even_the_right_password(console, stranger):
    for _ in range(2):
        assert stranger.log_in("wrong").status_code == 401
        assert stranger.get("/api/jobs", auth=("admin", "wrong")).status_code == 401
        assert stranger.get("/api/jobs", auth=("admin", PASSWORD)).status_code == 200
    stranger.log_in("wrong")
    elsewhere = {"X-Forwarded-For": "127.0.0.9"}
    assert not stranger.get("/api/jobs", auth=("admin", PASSWORD), headers=elsewhere).ok
    for response in (stranger.log_in(), stranger.get("/api/jobs", auth=("admin", PASSWORD))):
        assert (response.status_code, response.headers["Retry-After"]) == (429, "60")
    console.ledger.clock.time += 61
    assert stranger.log_in().ok
    assert [e.action for e in console.ledger.audit.latest(9)] == [
        "logged in",
        *["login refused"] * 5,
    ]


def test_slow_guessing_is_stopped_too(console, stranger):
    for _ in range(20):
        assert stranger.log_in("wrong").status_code == 401
        console.ledger.clock.time += 30
    assert stranger.log_in().headers["Retry-After"] == "3000"


@pytest.mark.parametrize("header", ["Basic", "Basic !", "Basic /w==", "Basic é", "Bearer x"])
def test_malformed_credentials_are_no_credentials(stranger, header):
    assert stranger.get("/api/jobs", headers={"Authorization": header}).status_code == 401


def test_a_session_ends_with_a_logout_or_a_new_password(console, admin):
    cookies = admin.cookies.get_dict()
    admin.submit("/logout")
    assert not is_in(admin, cookies=cookies)
    admin.log_in()
    console.users.set_password("admin", Hash(n=16, scrypt="other"), actor="test")
    assert not is_in(admin)
    assert admin.get("/api/jobs", auth=("admin", PASSWORD)).status_code == 401


def test_a_session_ends_when_only_its_page_is_active_or_after_a_day_at_work(console, admin):
    clock = console.ledger.clock
    for still_in in (True, False):
        clock.time += IDLE_SECONDS - 1
        assert is_in(admin, headers={"X-Refresh": "1"}) == still_in
    admin.log_in()
    end = clock.time + LONGEST_SECONDS
    while clock.time < end:
        assert is_in(admin)
        clock.time += IDLE_SECONDS / 2
    assert not is_in(admin)


@pytest.mark.parametrize(
    ("then", "goes"), [("/jobs/7", "/jobs/7"), ("//elsewhere", "/jobs"), ("/\\x", "/jobs")]
)
def test_a_login_leads_on_only_within_the_console(stranger, then, goes):
    form = {"password": PASSWORD, "then": then}
    response = stranger.post("/login", data=form, allow_redirects=False)
    assert response.headers["Location"] == goes
    assert "HttpOnly" in response.headers["Set-Cookie"]


def test_pages_are_never_cached_or_framed_and_forms_are_small(admin, stranger):
    headers = admin.get("/jobs").headers
    assert headers["Cache-Control"] == "no-store"
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert stranger.log_in("x" * 100_000).status_code == 413


def test_an_undeclared_proxy_is_refused_but_a_monitor_is_not(admin):
    headers = {"Host": "node.example.org", "X-Forwarded-Proto": "https"}
    assert "only over HTTPS" in words(admin.get("/login", headers=headers))
    assert admin.get("/metrics", headers=headers).ok
    for host, status in (("localhost:80", 200), ("[::1]:80", 200), ("[::1]", 200), ("a!b", 403)):
        assert admin.get("/login", headers={"Host": host}).status_code == status


@pytest.mark.parametrize("header", ["X-Forwarded-For", "X-Real-IP", "Forwarded"])
def test_an_undeclared_proxy_that_asks_for_loopback_is_refused_too(admin, header):
    assert admin.get("/jobs", headers={header: "192.0.2.1"}).status_code == 403


def test_a_declared_proxy_is_believed(tmp_path):
    with console_in(tmp_path, 'proxies = ["127.0.0.1"]') as console:

        def log_in(address, scheme, password=PASSWORD):
            headers = {"X-Forwarded-For": address, "X-Forwarded-Proto": scheme}
            options = {"data": {"password": password}, "allow_redirects": False}
            return Visitor(console.url).post("/login", headers=headers, **options)

        assert log_in("192.0.2.1", "http").status_code == 403
        assert [log_in("192.0.2.1", "https", "no").status_code for _ in range(6)][-1] == 429
        assert "Secure" in log_in("192.0.2.2", "https").headers["Set-Cookie"]
        assert console.ledger.audit.latest(1)[0].actor == "admin at console:192.0.2.2"


def test_it_serves_https_itself(tmp_path):
    files = issue(tmp_path, "console")
    with console_in(tmp_path, 'certificate = "console.crt"\nkey = "console.key"') as console:
        admin = Visitor(console.url)
        admin.verify = files["ca"]
        assert admin.log_in().url.startswith("https://") and is_in(admin)
    with pytest.raises(ConfigError, match="matching, unencrypted PEM pair"):
        Web(certificate=files["ca"], key=files["key"]).https()


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ({"host": "0.0.0.0"}, "needs HTTPS"),
        ({"certificate": "a.crt"}, "go together"),
        ({"proxies": ["0.0.0.0/0"]}, "not every address"),
        ({"user_header": "X-User"}, "only from a proxy"),
        ({"proxies": ["::1"], "user_header": "X User:"}, "pattern"),
    ],
)
def test_an_unsafe_web_table_is_refused(keys, why):
    with pytest.raises(ValueError, match=why):
        Web(**keys)
