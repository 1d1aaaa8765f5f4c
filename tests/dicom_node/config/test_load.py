import re
from pathlib import Path

import pytest

from dicom_node.config.broker import broker_url
from dicom_node.config.load import TEMPLATE, default_config, load_config, parse_config
from dicom_node.config.ready import ready
from dicom_node.config.schema import Limits
from dicom_node.errors import ConfigError

SITE = TEMPLATE.read_text()


def parsed(text):
    return parse_config(text, Path("/site/node.toml"))


def test_relative_paths_start_at_the_file():
    assert parsed(SITE).node.data_dir == Path("/site/var")
    assert parsed("[node]").node.data_dir == Path("/site/var")


def test_the_templates_commented_settings_are_valid_and_its_limits_are_the_defaults():
    config = parsed(re.sub(r"^# (\[[\w.]+\]$|\w+ = )", r"\1", SITE, flags=re.MULTILINE))
    assert config.limits == Limits()
    assert config.web and config.tls and config.queue.broker


def test_a_file_saved_by_notepad_reads_the_same(tmp_path):
    (path := tmp_path / "node.toml").write_text(SITE, encoding="utf-8-sig", newline="\r\n")
    assert load_config(path).peers == default_config().peers


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "quiet_seconds",
            "quiet",
            r"node\.quiet: unknown key \(allowed: ae_title, .*quiet_seconds",
        ),
        ("port = 4242", "prot = 4242", r"peers\.pacs\.prot: unknown key \(allowed: ae_title, host"),
        ("send_to", "sendto", r"routes\[1\]\.sendto: unknown key \(allowed: model, match"),
        ("[[routes]]", "[[route]]", r"route: unknown key \(allowed: node, peers, routes"),
        ("[[routes]]", "[routes]", r"routes: write \[\[routes\]\]"),
        ("11112", "99999", r"node\.port: must be less than or equal to 65535"),
        ('"ADAPTSEG"', '"A_TITLE_THAT_IS_TOO_LONG"', r"node\.ae_title: .* 1 to 16"),
        ('"127.0.0.1"', '"pacs:104"', r"node\.host: .* without a port"),
        ('["pacs"]', '["pax"]', r"send_to: no peer is named 'pax'; the peers are: pacs"),
        ('["pacs"]', '"pacs"', r"send_to: must be a list"),
        ("port = 4242", "", r"peers\.pacs needs a port"),
        ("port = 4242", "port = 4242\ntls = true", r"needs a \[tls\] table"),
        ("quiet_seconds = 30", "quiet_seconds = inf", "finite"),
        ("Modality", "Modalty", "did you mean Modality"),
        ("= 11112", "11112", r"not valid TOML: .*line \d+"),
        ("# [queue]", "[queue]\nworkers = 0", "needs a broker"),
        ("# [queue]", '[queue]\nbroker = "amqp://x"', "must start with redis://"),
        ("# [queue]", '[peers.w]\nurl = "http://pacs.example"\ntoken = "t"', "needs an https url"),
        ("retinal-vessels", "~nobody-here/x", "unknown model"),
        ("retinal-vessels", "liver", "unknown model 'liver'.*retinal-vessels"),
        (
            "# [queue]",
            '[peers.w]\nurl = "https://a.example"\ntoken = "${UNSET_1}"',
            "UNSET_1 is not",
        ),
        ("# [queue]", '[tls]\ncertificate = "a"\nkey = "b"\nca = "c"', r"tls\.ca: cannot load"),
    ],
)
def test_a_wrong_configuration_names_the_key_and_what_is_allowed(old, new, message):
    one_route = SITE[: SITE.rindex("[[routes]]")] + SITE[SITE.index("# [limits]") :]
    with pytest.raises(ConfigError, match=message) as error:
        ready(parsed(one_route.replace(old, new, 1)))
    assert "\n" not in str(error.value)


def test_a_brokers_password_may_hold_anything_and_is_never_quoted(monkeypatch):
    monkeypatch.setenv("PASSWORD", "hunter/2@x")
    assert broker_url("redis://:${PASSWORD}@host/0") == "redis://:hunter%2F2%40x@host/0"
    for url in ("redis://:hunter/2@host/0", "redis://u:123/hunter@host", "${PASSWORD}"):
        with pytest.raises(ConfigError) as error:
            broker_url(url)
        assert "hunter" not in str(error.value)
