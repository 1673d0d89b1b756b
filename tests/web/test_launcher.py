"""The real server process, on loopback only."""

import datetime
import hashlib
import os
import socket
import ssl
import sys
import types
import webbrowser
from contextlib import closing
from unittest.mock import MagicMock

import httpx2
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from moorline.base.errors import Refused
from moorline.cli import app as app_command
from moorline.web import certificates, server
from moorline.web.certificates import certificate_for
from moorline.web.launcher import ServerOptions, network_address


@pytest.fixture(autouse=True)
def opened(monkeypatch):
    links = []
    monkeypatch.setattr(webbrowser, "open", links.append)
    return links


def signed_in(link, verify=True):
    """A client that has done what the page's script does with a link."""
    origin = "/".join(link.split("/")[:3])
    client = httpx2.Client(
        base_url=origin, headers={"Origin": origin}, verify=verify, trust_env=False, timeout=60
    )
    key = client.post("/pair", headers={"Authorization": f"Bearer {link.partition('#code=')[2]}"}).json()[
        "key"
    ]
    client.headers["Authorization"] = f"Bearer {key}"
    return closing(client)


def test_one_server_is_started_reused_rotated_and_stopped(repo, project, launcher, opened, monkeypatch):
    assert repo.cli("app", "status", "--json").json == {"running": False}
    first = repo.cli("app", "--port", "0", "--json")
    assert first.json["url"].startswith("http://127.0.0.1:") and first.json["link"] not in opened
    with signed_in(opened[0]) as browser:
        key = browser.headers["Authorization"].split()[1]
        shown = MagicMock()
        monkeypatch.setitem(
            sys.modules, "webview", types.SimpleNamespace(create_window=shown, start=MagicMock())
        )
        monkeypatch.setattr(app_command, "find_spec", bool)
        assert repo.cli("app", "--window", "--json").json["url"] == first.json["url"]
        assert shown.call_args.args[1].startswith(first.json["url"]) and len(opened) == 1
        assert "my shop" in browser.get("/", follow_redirects=True).text
        assert key not in first.out + opened[0] + (project.workspace.home / "app" / "server.log").read_text()
        assert repo.cli("app", "rotate").code == 0
        assert browser.get("/").status_code == 401
        assert repo.cli("app", "stop", "--json").json == {"stopped": True}
        with pytest.raises(httpx2.TransportError):
            browser.get("/")
    assert launcher.status() is None


def test_an_agent_gets_the_api_and_no_way_into_the_pages(repo, project, launcher, opened, monkeypatch):
    with monkeypatch.context() as shell:
        shell.setenv("CLAUDECODE", "1")
        started = repo.cli("app", "--port", "0", "--json")
        token = repo.cli("app", "token", "claude").out.strip()
    assert "code=" not in started.out and not opened and not (project.workspace.home / "app" / "key").exists()
    headers = {"Authorization": f"Bearer {token}"}
    assert httpx2.get(f"{started.json['url']}/api/v1/health", headers=headers, trust_env=False).json()["ok"]
    assert launcher.start(port=0).pages
    monkeypatch.setenv("CLAUDECODE", "1")
    assert "code=" not in repo.cli("app").out + repo.cli("app", "--json").out and not opened
    for arguments in (["stop"], ["rotate"], ["--lan", "--address", "localhost"], ["token", "codex"]):
        assert "Only a person" in repo.cli("app", *arguments).err


@pytest.mark.parametrize("address", ["localhost", "127.0.0.1"])
def test_lan_is_encrypted_with_the_certificate_whose_fingerprint_is_printed(repo, launcher, address):
    lan = ("app", "--no-open", "--port", "0", "--lan", "--address", address)
    started = repo.cli(*lan, "--json").json
    port = int(started["network_url"].rpartition(":")[2])
    served = ssl.get_server_certificate(("127.0.0.1", port), timeout=60)
    assert (
        started["fingerprint"] == hashlib.sha256(ssl.PEM_cert_to_DER_cert(served)).digest().hex(":").upper()
    )
    assert started["pairing_link"].startswith(f"https://{address}:")
    with signed_in(started["pairing_link"], ssl.create_default_context(cadata=served)) as phone:
        assert phone.get("/", follow_redirects=True).status_code == 200
    with pytest.raises(httpx2.TransportError):
        httpx2.get(f"http://127.0.0.1:{port}/", trust_env=False)
    assert started["link"].startswith("http://127.0.0.1:")
    with signed_in(started["link"]) as own_browser:
        assert own_browser.get("/", follow_redirects=True).status_code == 200
    launcher.stop()
    with pytest.raises(ConnectionError):
        socket.create_connection(("127.0.0.1", port))
    printed = repo.cli(*lan).out
    assert started["fingerprint"] in printed and "█" in printed


def test_the_port_stays_the_same_while_the_usual_one_is_taken(monkeypatch, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other_program:
        monkeypatch.setattr(server, "USUAL_PORT", other_program.getsockname()[1])
        ports = []
        for _start in range(2):
            with server._listen_as_before(ServerOptions(), tmp_path / "port").local as listener:
                ports.append(listener.getsockname()[1])
    assert ports[0] == ports[1] != server.USUAL_PORT


def test_lan_takes_a_certificate(repo, launcher, tmp_path):
    certificate = self_signed(tmp_path / "both.pem")
    lan = ("app", "--no-open", "--port", "0", "--lan", "--address", "localhost")
    link = repo.cli(*lan, "--cert", certificate, "--json").json["pairing_link"]
    with signed_in(link, ssl.create_default_context(cafile=certificate)) as phone:
        assert phone.get("/", follow_redirects=True).status_code == 200


def test_a_generated_certificate_is_private_and_replaced_only_when_it_must_be(tmp_path, monkeypatch):
    first = certificate_for("localhost", tmp_path)
    assert os.name == "nt" or first.stat().st_mode & 0o077 == 0
    assert certificate_for("127.0.0.1", tmp_path) != first == certificate_for("localhost", tmp_path)
    first.write_bytes(first.read_bytes()[:-100])
    second = certificate_for("localhost", tmp_path)
    assert second != first
    monkeypatch.setattr(certificates, "_RENEW_WITHIN", datetime.timedelta(days=366))
    assert certificate_for("localhost", tmp_path) != second
    with pytest.raises(Refused, match="not a host name"):
        certificate_for("bücher", tmp_path)


def test_what_cannot_start_says_why(repo, launcher):
    assert "Add --lan" in repo.cli("app", "--cert", "pyproject.toml").err
    wrong = repo.cli("app", "--port", "0", "--lan", "--address", "localhost", "--cert", "pyproject.toml")
    assert "matching pair" in wrong.err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Cannot listen" in repo.cli("app", "--port", taken.getsockname()[1]).err
    assert launcher.status() is None


def test_the_network_address_is_that_of_the_default_route(monkeypatch):
    monkeypatch.setattr(socket, "socket", fake := MagicMock())
    probe = fake.return_value.__enter__.return_value
    probe.getsockname.return_value = ("192.0.2.7", 50000)
    assert network_address() == "192.0.2.7" and fake.call_args.args[1] == socket.SOCK_DGRAM
    probe.connect.side_effect = OSError
    with pytest.raises(Exception, match="--address"):
        network_address()


def self_signed(path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=localhost"), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    names = x509.SubjectAlternativeName([x509.DNSName("localhost")])
    certificate = builder.add_extension(names, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    return path
