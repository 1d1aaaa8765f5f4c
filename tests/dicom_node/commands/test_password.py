"""`dicom-node password` and `dicom-node users`"""

import json
import os
import pty
import subprocess

from dicom_node.ledger import Ledger
from dicom_node.web.users import Hash, Users
from kit.nodes import DICOM_NODE, cli


def users_in(folder):
    return Users(folder / "var", Ledger(folder / "var").audit)


def test_a_piped_password_is_stored_salted_and_private(tmp_path):
    (tmp_path / "dicom-node.toml").write_text("[node]\n[web]\n")
    file = users_in(tmp_path)
    short = cli("password", cwd=tmp_path, input="")
    assert short.returncode == 2 and "8 to" in short.stderr and not file.all()

    done = cli("password", cwd=tmp_path, input=" café au lait\r\n")
    assert done.stdout == "The password is set. The console is at http://127.0.0.1:8080\n"
    assert file.path.stat().st_mode & 0o777 == 0o600 and "lait" not in file.path.read_text()
    first = file.find("admin").password
    assert first.matches(" cafe\u0301 au lait") and not first.matches("café au lait")
    assert Hash.new(" café au lait").scrypt != first.scrypt


def test_a_file_saved_on_windows_gives_its_password_or_says_why_not(tmp_path):
    (tmp_path / "dicom-node.toml").write_text("[node]\n")

    def pipe(encoding):
        line = "long enough\r\n".encode(encoding)
        return subprocess.run(
            [*DICOM_NODE, "password"], cwd=tmp_path, input=line, capture_output=True, check=False
        )

    assert pipe("utf-8-sig").returncode == 0
    assert b"not UTF-8" in pipe("utf-16").stderr
    assert users_in(tmp_path).find("admin").password.matches("long enough")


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
    assert b"enough" not in screen and users_in(tmp_path).find("admin").password.matches(
        "long enough"
    )


def test_users_are_added_listed_and_removed_beside_a_password_of_format_1(tmp_path):
    (tmp_path / "dicom-node.toml").write_text("[node]\n")
    users, old = users_in(tmp_path), Hash(n=16, p=1)
    users.path.write_text(json.dumps(dict(old) | {"format": 1, "scrypt": old.of("the old one")}))

    def run(*arguments, typed=""):
        return cli("users", *arguments, cwd=tmp_path, input=typed)

    assert run("add", "rita", "--role", "reviewer", typed="long enough\n").returncode == 0
    assert run("add", "sso", "--role", "admin", "--no-password").returncode == 0
    again = run("add", "RITA", typed="another one\n")
    assert again.returncode == 2 and "already" in again.stderr
    assert (
        run("list").stdout == "admin  admin\nrita   reviewer\nsso    admin (single sign-on only)\n"
    )
    assert users.find("admin").password.matches("the old one")
    assert users.find("rita").password.matches("long enough")
    assert run("remove", "rita").returncode == 0 and users.find("rita") is None
    assert (
        "the users are: admin, sso" in cli("password", "rita", cwd=tmp_path, input="8" * 8).stderr
    )
