"""Throwaway certificates for 127.0.0.1."""

import subprocess

from kit.needs import program


def issue(folder, *names):
    """Write ca.crt, and NAME.crt and NAME.key signed by it. Returns a [tls] table for the first."""
    folder.mkdir(parents=True, exist_ok=True)

    def make(name, *options):
        command = [
            program("openssl"),
            "req",
            "-x509",
            "-newkey",
            "rsa:2048",
            "-nodes",
            "-days",
            "2",
        ]
        files = [
            "-subj",
            f"/CN={folder.name}-{name}",
            "-keyout",
            f"{name}.key",
            "-out",
            f"{name}.crt",
        ]
        subprocess.run([*command, *files, *options], cwd=folder, check=True, capture_output=True)

    make("ca", "-addext", "keyUsage=keyCertSign")
    for name in names:
        leaf = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:false"]
        make(name, "-CA", "ca.crt", "-CAkey", "ca.key", *leaf)
    files = {"certificate": f"{names[0]}.crt", "key": f"{names[0]}.key", "ca": "ca.crt"}
    return {key: str(folder / file) for key, file in files.items()}
