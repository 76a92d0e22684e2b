"""A gateway as an operator sees it: its metrics, and its place in tanist-cluster."""

import contextlib
import re
import socket
from urllib.parse import urlsplit

from conftest import REPOSITORY, hold_port, is_free
from monitoring.conftest import Site
from monitoring.test_metrics import ALERTS, gains_of, promtool
from mqtt.client import PATIENCE_S, Client
from resizing.rig import own_cluster

MANUAL = REPOSITORY / "docs/mqtt-operations.md"


def test_the_rules_and_the_manual_name_the_metrics_that_there_are(gateway):
    text = gateway.site.ask("/metrics").text
    promtool("check", "metrics", stdin=text)
    served = set(re.findall(r"# TYPE (tanist_\w+)", text))
    assert set(re.findall(r"tanist_mqtt_\w+", ALERTS.read_text())) <= served
    assert set(re.findall(r"tanist_\w+", MANUAL.read_text())) == served
    alerts = re.compile(r"TanistMqtt\w+")
    assert set(alerts.findall(MANUAL.read_text())) == set(alerts.findall(ALERTS.read_text()))


def test_connections_and_messages_are_counted(gateway, topic):
    gain = gains_of(gateway.site)
    reader, writer = gateway.connect().subscribe(topic, 1), gateway.connect()
    for qos in (0, 1, 2):
        writer.publish(topic, "m", qos, retain=True)
        reader.receive()
    writer.try_publish("$SYS/mine")
    gains = {"connects_total": 2, "connections": 2, "sessions": 2, "retained_messages": 1,
             'received_messages_total{qos="0"}': 1, 'received_messages_total{qos="2"}': 1,
             'sent_messages_total{qos="0"}': 1, 'sent_messages_total{qos="1"}': 2,
             'refused_messages_total{reason="0x87"}': 1}
    assert {name: gain(f"tanist_mqtt_{name}") for name in gains} == gains
    gateway.connect(reader.id)
    assert reader.ending() == 0x8E and gain('tanist_mqtt_closes_total{reason="0x8E"}') == 1


def test_it_is_ready_only_while_the_cluster_commits(rig, healing, start_gateway):
    site = start_gateway().site
    assert [site.probe(path)[0] for path in ("/readyz", "/healthz", "/")] == [200, 200, 404]
    for broker in (1, 2):
        rig.run("kill", broker)
    rig.wait_until(lambda: site.probe("/readyz")[0] == 503)
    assert site.probe("/healthz")[0] == 200 and site.metrics()["tanist_mqtt_ready"] == 0
    rig.up()
    rig.wait_until(site.is_ready)


def ports_of(gateway):
    return [urlsplit(gateway[kind]).port for kind in ("mqtt", "websocket", "http")]


@contextlib.contextmanager
def client_of(gateway):
    with socket.create_connection(("127.0.0.1", ports_of(gateway)[0]), PATIENCE_S) as stream:
        yield Client(stream, 5).connect()


def test_tanist_cluster_keeps_a_gateway_beside_each_broker(tmp_path, wait_until):
    def check_serving(*ids):
        gateways = rig.layout()["gateways"]
        assert [(each["id"], each["running"]) for each in gateways] == [(id, True) for id in ids]
        for gateway in gateways:
            assert Site(ports_of(gateway)[2]).is_ready()
            with client_of(gateway) as client:
                assert client.subscribe("plant/#").receive().text == "71.5"
        return gateways

    with own_cluster(tmp_path, wait_until) as rig:
        said = rig.run("up", "--detach", "--mqtt", "--secure", "--port-base", rig.port_base)
        first = rig.layout()["gateways"][0]
        assert ports_of(first) == [rig.port_base + offset for offset in (51, 61, 71)]
        assert f"gateway-1: {first['mqtt']} and {first['websocket']}\n" in said
        with client_of(first) as client:
            client.publish("plant/boiler", "71.5", retain=True)

        rig.run("kill", "gateway-2")
        assert re.search("gateway-2 +stopped", rig.run("status"))
        rig.run("start", "gateway-2")
        wait_until(Site(rig.port_base + 72).is_ready)
        rig.run("add")
        rig.run("remove", 1)
        assert all(map(is_free, ports_of(first)))
        gateways = check_serving(2, 3, 4)

        rig.run("down")
        assert all(is_free(port) for gateway in gateways for port in ports_of(gateway))
        rig.up()
        check_serving(2, 3, 4)
        (rig.folder / "cluster.json").unlink()
        rig.run("down")
        assert all(is_free(port) for gateway in gateways for port in ports_of(gateway))


def test_gateways_join_a_running_cluster_unless_a_port_is_taken(tmp_path, wait_until):
    with own_cluster(tmp_path, wait_until) as rig:
        rig.up("--brokers", 1)
        before = rig.layout()
        with hold_port(rig.port_base + 61):
            assert f"cannot start gateway-1: port {rig.port_base + 61} is in use" in rig.refusal(
                "tanist-cluster", "up", "--detach", "--mqtt")
        assert rig.layout() == before
        rig.up("--mqtt")
        assert rig.layout()["brokers"] == before["brokers"]
        with client_of(rig.layout()["gateways"][0]) as client:
            client.publish("a")
