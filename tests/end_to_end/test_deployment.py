"""The files under docker/, as far as they can be tried without a Docker engine."""

import json
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from ruamel.yaml import YAML

from dicom_node.demo.run import retina
from kit.needs import program
from kit.nodes import DICOM_NODE, cli
from kit.peers import LOOPBACK, Orthanc, Server, eventually, free_port

DOCKER = Path(__file__).resolve().parents[2] / "docker"
SERVICES = YAML(typ="safe").load(DOCKER / "compose.yaml")["services"]
DOCKERFILE = (DOCKER / "Dockerfile").read_text()
SECRETS = {"REDIS_PASSWORD": "redispass", "ORTHANC_PASSWORD": "orthancpass"}


def test_the_compose_file_is_valid_and_publishes_on_loopback_only():
    check = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.compose-spec"]
    subprocess.run([*check, DOCKER / "compose.yaml"], check=True)
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert ports and all(port.startswith(f"{LOOPBACK}:") for port in ports)


def test_the_image_copies_what_exists_and_does_not_run_as_root():
    for line in re.findall(r"^COPY (?:--\S+ )?(.+) \S+$", DOCKERFILE, re.MULTILINE):
        assert all((DOCKER.parent / source).exists() for source in line.split())
    assert re.search(r"^USER [1-9]", DOCKERFILE, re.MULTILINE)


def test_its_commands_and_configuration_work_as_plain_processes(tmp_path):
    """Only host names, ports and volumes are changed, to this machine's."""
    ports = {port: free_port() for port in ("11112", "4242", "6379")}
    local = {
        **ports,
        '"0.0.0.0"': f'"{LOOPBACK}"',
        '"orthanc"': f'"{LOOPBACK}"',
        '"node",': f'"{LOOPBACK}",',
        "@redis:": f"@{LOOPBACK}:",
        '"/data"': f'"{tmp_path}/data"',
        "/var/lib/orthanc": str(tmp_path),
        "/etc/orthanc": str(DOCKER),
    }

    def localised(text):
        return re.sub("|".join(map(re.escape, local)), lambda found: str(local[found[0]]), text)

    (config := tmp_path / "node.toml").write_text(localised((DOCKER / "node.toml").read_text()))
    environment = {**SECRETS, "DICOM_NODE_CONFIG": str(config)}
    redis, *options = (
        localised(word).replace("${REDIS_PASSWORD}", SECRETS["REDIS_PASSWORD"])
        for word in SERVICES["redis"]["command"]
    )
    settings = json.loads(localised((DOCKER / "orthanc.json").read_text()))
    del settings["HttpPort"], settings["RemoteAccessAllowed"]
    orthanc = Orthanc(tmp_path / "orthanc", **settings)
    orthanc.environment |= SECRETS
    orthanc.url = orthanc.url.replace("//", f"//admin:{SECRETS['ORTHANC_PASSWORD']}@")
    node, worker = ([*DICOM_NODE, *SERVICES[name]["command"]] for name in ("node", "worker"))
    with ExitStack() as running:
        for server in (
            Server(tmp_path, [program(redis), *options, "--bind", LOOPBACK], ports["6379"]),
            *(Server(tmp_path, worker, None, environment) for _ in range(2)),
            Server(tmp_path, node, ports["11112"], environment),
            orthanc,
        ):
            running.enter_context(server)
        orthanc.upload([retina()])
        eventually(lambda: orthanc.find("SEG"))
        _, health = json.loads(re.search(r"HEALTHCHECK.* CMD (.+)", DOCKERFILE)[1])
        assert cli(health, env=environment).stdout == "ok\n"
