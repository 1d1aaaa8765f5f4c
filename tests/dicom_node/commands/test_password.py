"""`dicom-node password`"""

import os
import pty
import subprocess

from dicom_node.web.password import PasswordFile
from tests.nodes import DICOM_NODE, cli


def test_a_piped_password_is_stored_salted_and_private(tmp_path):
    (tmp_path / "dicom-node.toml").write_text("[node]\n[web]\n")
    file = PasswordFile(tmp_path / "var")
    short = cli("password", cwd=tmp_path, input="")
    assert short.returncode == 2 and "8 to" in short.stderr and file.read() is None

    done = cli("password", cwd=tmp_path, input=" café au lait\r\n")
    assert done.stdout == "The password is set. The console is at http://127.0.0.1:8080\n"
    assert file.path.stat().st_mode & 0o777 == 0o600 and "lait" not in file.path.read_text()
    first = file.read()
    assert first.matches(" cafe\u0301 au lait") and not first.matches("café au lait")
    file.set(" café au lait")
    assert file.read().scrypt != first.scrypt


def test_a_file_saved_on_windows_gives_its_password_or_says_why_not(tmp_path):
    (tmp_path / "dicom-node.toml").write_text("[node]\n")

    def pipe(encoding):
        line = "long enough\r\n".encode(encoding)
        return subprocess.run(
            [*DICOM_NODE, "password"], cwd=tmp_path, input=line, capture_output=True, check=False
        )

    assert pipe("utf-8-sig").returncode == 0
    assert b"not UTF-8" in pipe("utf-16").stderr
    assert PasswordFile(tmp_path / "var").read().matches("long enough")


def test_at_a_terminal_it_is_typed_twice_and_unseen(tmp_path):
    (tmp_path / "dicom-node.toml").write_text("[node]\n")
    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    command, screen = [*DICOM_NODE, "password"], b""
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True, **streams):
        os.close(terminal)
        for prompt in (b"New password: ", b"confirmation: ", b"Add [web]"):
            while prompt not in screen:
                screen += os.read(keyboard, 1000)
            if prompt.endswith(b": "):
                os.write(keyboard, b"long enough\n")
    os.close(keyboard)
    assert b"enough" not in screen and PasswordFile(tmp_path / "var").read().matches("long enough")
