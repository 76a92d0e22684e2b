"""What happens before the first packet, and after the last: TLS, origins, addresses and closing."""

import contextlib
import itertools
import os
import socket
import ssl
import subprocess
from types import SimpleNamespace

import pytest
from conftest import hold_port
from mqtt.client import PATIENCE_S, Client, Closed, unique
from mqtt.packets import frame
from mqtt.servers import Gateway, history, start_tool
from mqtt.users import Certificate, Users
from paho.mqtt import publish as paho_publish

NOT_AUTHORIZED = 0x87
PING_FRAME = b"\x89\xfd" + bytes(4 + 125)


@pytest.fixture
def issue(tmp_path):
    numbers = itertools.count()
    return lambda name, issuer=None: Certificate(tmp_path / str(next(numbers)), name, issuer)


@pytest.fixture
def tls(rig, issue, tmp_path, start_gateway):
    """A gateway with a chain, whose user `device` has a certificate, and `ann` a password."""
    root, users = issue("root"), Users(rig, tmp_path / "users.json")
    middle, devices = issue("middle", root), issue("devices", root)
    own = issue("gateway", middle)
    own.path.write_text(own.path.read_text() + middle.path.read_text())
    users.add("device", "--certificate", "--publish", "#", "--subscribe", "#")
    users.add("ann", "--publish", "#")
    gateway = start_gateway("--tls-cert", own.path, "--tls-key", own.key, "--tls-ca", devices.path,
                            "--users", users.path)

    def dial(certificate=None, version=ssl.TLSVersion.TLSv1_3):
        context = ssl.create_default_context(cafile=root.path)
        context.minimum_version = context.maximum_version = version
        if certificate:
            context.load_cert_chain(certificate.path, certificate.key)
        stream = context.wrap_socket(connect_to(gateway.port), server_hostname="127.0.0.1")
        gateway.clients.append(Client(stream, 5))
        return gateway.clients[-1]

    return SimpleNamespace(gateway=gateway, dial=dial, root=root, devices=devices, own=own)


def connect_to(port):
    return socket.create_connection(("127.0.0.1", port), PATIENCE_S)


def read_to_end(stream):
    with stream, stream.makefile("rb") as file:
        return file.read()


def failures(gateway, protocol):
    return gateway.site.metrics()[f'tanist_mqtt_handshake_failures_total{{protocol="{protocol}"}}']


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_tls_carries_large_messages_both_ways(tls, issue, topic, version):
    client = tls.dial(issue("device", tls.devices), version).connect().subscribe(topic)
    for payload in (b"", os.urandom(5_000_000)):
        client.publish(topic, payload)
        assert client.receive().payload == payload


def test_paho_publishes_over_websocket_and_tls(rig, tls, issue, topic):
    device = issue("device", tls.devices)
    paho_publish.single(topic, "m" * 100_000, qos=1, hostname="127.0.0.1", transport="websockets",
                        port=tls.gateway.websocket_port,
                        tls={"ca_certs": tls.root.path, "certfile": device.path,
                             "keyfile": device.key})
    assert history(rig, topic) == ["m" * 100_000]


def test_a_certificate_logs_in_only_the_user_without_a_password_whom_it_names(tls, issue):
    def verdict(name, **fields):
        return tls.dial(name and issue(name, tls.devices)).try_connect(**fields).reason

    ann = {"username": "ann", "password": "ann's secret"}
    assert [verdict("device"), verdict("device", username="device"), verdict(None, **ann),
            verdict("device", **ann)] == [0] * 4
    assert [verdict(None), verdict(None, username="device"), verdict("ann"), verdict("other"),
            verdict(None, username="device", password=""), verdict("other", username="device"),
            verdict("device", username="ann"), verdict("device/CN=other")] == [NOT_AUTHORIZED] * 8


def test_a_certificate_of_another_authority_fails_the_handshake(rig, tls, issue):
    for issuer in (None, tls.root):
        with pytest.raises((ssl.SSLError, Closed)):
            tls.dial(issue("device", issuer)).connect()
    assert failures(tls.gateway, "tls") == 2
    assert "its certificate is not trusted" in tls.gateway.log()


def test_the_tls_port_refuses_plain_mqtt_and_old_tls_and_overlooks_probes(tls):
    connect_to(tls.gateway.port).close()
    stream = connect_to(tls.gateway.port)
    stream.sendall(Client(stream, 4).encode.connect(unique()))
    assert not read_to_end(stream).startswith(b"\x20")
    old = subprocess.run(["openssl", "s_client", "-connect", f"127.0.0.1:{tls.gateway.port}",
                          "-tls1_1", "-cipher", "DEFAULT@SECLEVEL=0"], input="", text=True,
                         capture_output=True, timeout=PATIENCE_S)
    assert "alert protocol version" in old.stderr
    assert failures(tls.gateway, "tls") == 2


def test_certificates_reload_and_bad_ones_change_nothing(rig, tls, issue):
    def served_name():
        return dict(pair for pair, in tls.dial().stream.getpeercert()["subject"])["commonName"]

    old_device = issue("device", tls.devices)
    connected, renewed = tls.dial(old_device).connect(), issue("renewed", tls.root)
    renewed.path.replace(tls.own.path)
    rig.wait_until(lambda: tls.gateway.site.metrics()['tanist_mqtt_file_broken{file="tls"}'])
    assert served_name() == "gateway" and "it is not the key of" in tls.gateway.log()
    renewed.key.replace(tls.own.key)
    rig.wait_until(lambda: served_name() == "renewed")

    authority = issue("new devices")
    new_device = issue("device", authority)
    authority.path.replace(tls.devices.path)
    rig.wait_until(lambda: tls.gateway.log().count("in force for new connections") == 2)
    tls.dial(new_device).connect()
    with pytest.raises((ssl.SSLError, Closed)):
        tls.dial(old_device).connect()
    connected.ping()


def test_an_expired_certificate_is_warned_of(rig, issue, tmp_path):
    own, request, expired = issue("a"), tmp_path / "request", tmp_path / "expired"
    (tmp_path / "index").touch()
    (tmp_path / "ca.conf").write_text("[ca]\ndefault_ca = a\n[a]\ndatabase = index\n"
                                      "serial = serial\npolicy = p\n[p]\ncommonName = supplied\n")
    for command in (["req", "-new", "-key", own.key, "-subj", "/CN=a", "-out", request],
                    ["ca", "-config", "ca.conf", "-batch", "-selfsign", "-create_serial", "-md",
                     "sha256", "-outdir", ".", "-keyfile", own.key, "-in", request, "-out", expired,
                     "-startdate", "20200101000000Z", "-enddate", "20200102000000Z"]):
        subprocess.run(["openssl", *command], cwd=tmp_path, check=True, capture_output=True)
    for certificate in (own.path, expired):
        gateway = Gateway(rig, "--tls-cert", certificate, "--tls-key", own.key)
        gateway.stop()
        assert ("has expired" in gateway.log()) == (certificate == expired)


def test_files_that_tls_cannot_use_are_named(rig, issue, tmp_path):
    def refusal(*flags):
        return rig.refusal("tanist", "mqtt", "--listen", f"127.0.0.1:{next(rig.ports)}", *flags,
                           code=2)

    def with_files(certificate, key):
        return refusal("--tls-cert", certificate, "--tls-key", key)

    own, other, locked = issue("a"), issue("b"), tmp_path / "locked"
    subprocess.run(["openssl", "pkey", "-in", own.key, "-aes256", "-passout", "pass:word", "-out",
                    locked], check=True)
    assert "--tls-key" in refusal("--tls-cert", own.path)
    assert "No such file" in with_files(tmp_path / "missing", own.key)
    assert "--tls-cert: it holds no certificate" in with_files(own.key, own.key)
    assert "--tls-key: it is not the key of" in with_files(own.path, other.key)
    assert "without a passphrase" in with_files(own.path, locked)
    other.path.write_text(own.path.read_text() + other.path.read_text()[:100])
    assert "damaged" in with_files(other.path, own.key)
    own.key.chmod(0o644)
    assert "every user has access" in with_files(own.path, own.key)


def upgrade_request(*lines, protocol="mqtt"):
    return "\r\n".join([
        "GET /any/path HTTP/1.1", "Host: gateway", "Upgrade: websocket", "Connection: Upgrade",
        "Sec-WebSocket-Version: 13", f"Sec-WebSocket-Key: {'A' * 22}==", *lines,
        *[f"Sec-WebSocket-Protocol: {protocol}"] * bool(protocol), "", ""]).encode()


def answer_to(gateway, request):
    stream = connect_to(gateway.websocket_port)
    stream.sendall(request)
    stream.shutdown(socket.SHUT_WR)
    return read_to_end(stream).decode("latin-1")


def allowed(gateway, *origins):
    codes = [answer_to(gateway, upgrade_request(f"Origin: {each}")).split()[1] for each in origins]
    assert set(codes) <= {"101", "403"}
    return [origin for origin, code in zip(origins, codes) if code == "101"]


def test_by_default_only_pages_from_loopback_may_connect(gateway):
    local = ["http://localhost:8000", "https://127.0.0.1", "http://[::1]:3000", "HTTP://LOCALHOST"]
    assert allowed(gateway, *local, "null", "", "file://", "https://example.org", "localhost",
                   "http://localhost.example.org", "http://127.0.0.1.example.org",
                   "http://localhost:80@example.org", "http://example.org/localhost") == local


def test_listed_origins_replace_the_default(start_gateway):
    gateway = start_gateway("--origin", "https://Plant.example:443", "--origin", "http://b:81")
    listed = ["https://plant.example", "http://b:81"]
    assert allowed(gateway, *listed, "http://plant.example", "https://plant.example:8443",
                   "http://b", "http://localhost") == listed
    assert failures(gateway, "websocket") == 4 and "'http://b' is not allowed" in gateway.log()
    assert answer_to(gateway, upgrade_request()).startswith("HTTP/1.1 101"), "a program sends none"
    assert allowed(start_gateway("--origin", "*"), "null", "https://a") == ["null", "https://a"]


@pytest.mark.parametrize("origin", ["example.org", "https://example.org/page", "https://*.example"])
def test_what_is_no_origin_is_refused(rig, origin):
    assert "SCHEME://HOST[:PORT]" in rig.refusal(
        "tanist", "mqtt", "--listen", f"127.0.0.1:{next(rig.ports)}", "--websocket",
        f"127.0.0.1:{next(rig.ports)}", "--origin", origin, code=2)


@pytest.mark.parametrize("request_bytes, answer", [
    (upgrade_request(protocol="mqttv3.1"), "Sec-WebSocket-Protocol: mqttv3.1\r\n"),
    (upgrade_request(protocol="mqttv3.1, mqtt"), "Sec-WebSocket-Protocol: mqtt\r\n"),
    (upgrade_request(protocol=None), " 101 "),
    (upgrade_request(protocol="chat"), "'mqtt' is not offered"),
    (upgrade_request().replace(b": 13", b": 8"), " 426 "),
    (upgrade_request("Cookie: " + "x" * 20_000), " 431 "),
    (b"GET / HTTP/1.1\r\nHost: a\r\n\r\n", "this port is for MQTT over WebSocket"),
    (b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00", "this port is for MQTT over WebSocket"),
], ids=["old", "both", "none", "other", "version", "long", "http", "mqtt"])
def test_the_answer_to_a_websocket_request(gateway, request_bytes, answer):
    assert answer in answer_to(gateway, request_bytes)


@pytest.mark.parametrize("piece", [1, 1000])
def test_a_websocket_request_may_come_in_pieces_or_with_the_first_frame(gateway, piece):
    with connect_to(gateway.websocket_port) as stream, stream.makefile("rb") as file:
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connect = Client(stream, 4).encode.connect(unique())
        talk = upgrade_request() + bytes([0x82, 0x80 | len(connect), 0, 0, 0, 0]) + connect
        for at in range(0, len(talk), piece):
            stream.sendall(talk[at:at + piece])
        assert b" 101 " in b"".join(iter(file.readline, b"\r\n"))
        assert file.read(6) == b"\x82\x04\x20\x02\x00\x00"


def test_a_client_that_pings_and_never_reads_is_not_read_either(gateway):
    with connect_to(gateway.websocket_port) as stream:
        stream.sendall(upgrade_request())
        stream.settimeout(1)
        with pytest.raises(TimeoutError):
            for _ in range(2000):  # 260 MB, which is far more than the kernel holds.
                stream.sendall(PING_FRAME * 1000)
        gateway.connect().ping()


def test_a_handshake_that_stalls_is_ended(start_gateway, issue):
    own = issue("gateway")
    for protocol, flags in [("websocket", []),
                            ("tls", ["--tls-cert", own.path, "--tls-key", own.key])]:
        gateway = start_gateway("--connect-timeout", "200ms", *flags)
        assert read_to_end(connect_to(gateway.websocket_port)) == b""
        assert failures(gateway, protocol) == 1 and "--connect-timeout" in gateway.log()


def test_the_last_packet_arrives_though_input_was_left_unread(gateway):
    client = gateway.connect()
    client.send(frame("RESERVED") + bytes(1_000_000))
    assert client.ending() == 0x81


def test_all_is_taken_from_a_client_that_closes_without_reading(rig, gateway, topic):
    client = gateway.connect()
    numbers = [str(number) for number in range(1000)]
    client.send(*[client.encode.publish(topic, number, 1, int(number) + 1) for number in numbers],
                client.encode.disconnect())
    client.close()
    rig.wait_until(lambda: history(rig, topic) == numbers)


def test_a_flood_of_connections_leaves_descriptors_for_the_cluster(rig, healing, topic):
    port = next(rig.ports)
    program = start_tool(rig, "prlimit", "--nofile=100:260", rig.bin / "tanist", "mqtt", "--json",
                         "--listen", f"127.0.0.1:{port}", "--connect-timeout", "1m")
    rig.wait_until(lambda: program.events("ready"))
    assert "leaves room for 60 connections" in program.stderr.read_text()
    with contextlib.ExitStack() as stack:
        client = Client(stack.enter_context(connect_to(port)), 5).connect()
        with contextlib.ExitStack() as flood:
            for _ in range(400):
                flood.enter_context(connect_to(port))
            rig.kill_leader()
            client.publish(topic)
        rig.wait_until(lambda: Client(stack.enter_context(connect_to(port)), 5)
                       .try_connect().reason == 0)
    program.process.terminate()
    assert program.wait() == 0


@pytest.mark.parametrize("flag", ["--listen", "--websocket", "--http"])
def test_an_address_that_it_may_not_or_cannot_have_is_refused_at_once(rig, tmp_path, flag):
    def refusal(address, *flags, code):
        addresses = {"--listen": f"127.0.0.1:{next(rig.ports)}", flag: address}
        return rig.refusal("tanist", "mqtt", "-z", f"127.0.0.1:{next(rig.ports)}", "--timeout=1h",
                           *itertools.chain(*addresses.items()), *flags, code=code)

    users, port = Users(rig, tmp_path / "users.json"), next(rig.ports)
    users.add("device", "--certificate")
    # The port is taken, so nothing ever listens beyond loopback.
    with hold_port(port):
        assert f"{flag} 0.0.0.0:{port} is beyond loopback" in refusal(f"0.0.0.0:{port}", code=2)
        for address, *flags in [[f"localhost:{port}"], [f"0.0.0.0:{port}", "--insecure"],
                                [f"0.0.0.0:{port}", "--users", users.path]]:
            assert f":{port}: Address already in use" in refusal(address, *flags, code=1)
