"""MQTT.js in headless Chromium on both servers, and the browser example through a failover."""

import functools
import http.server
import shutil
import subprocess
import threading

import pytest
from conftest import REPOSITORY
from headless import chromium  # noqa: F401
from mqtt.client import unique
from optional import require

CONNECT = """
const [url, options] = arguments;
window.events = [];
window.client = mqtt.connect(url, {reconnectPeriod: 0, ...options});
client.on("connect", (connack) => events.push(["connect", connack.sessionPresent]));
client.on("message", (topic, payload, {qos, retain, properties}) =>
  events.push(["message", {topic, text: payload.toString(), qos, retain, properties}]));
"""


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The URL of a folder with the example, and a page that has only its MQTT.js."""
    require("esbuild", "mqtt")
    folder = tmp_path_factory.mktemp("site")
    shutil.copytree(REPOSITORY / "client/examples/live_plot", folder, dirs_exist_ok=True)
    subprocess.run([folder / "bundle"], check=True)
    (folder / "blank.html").write_text('<!doctype html><script src="mqtt.js"></script>')
    handler = functools.partial(QuietHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def driver(browser):  # noqa: F811
    yield browser
    browser.get("about:blank")
    assert [line for line in browser.get_log("browser") if line["source"] == "javascript"] == []


class MqttJs:
    def __init__(self, driver, wait_until, url, options):
        self.driver, self.wait_until = driver, wait_until
        driver.execute_script(CONNECT, url, options)
        [self.session_present] = self.events("connect", 1)

    def events(self, kind, count):
        def so_far():
            found = [value for name, value in self.driver.execute_script("return events")
                     if name == kind]
            return len(found) >= count and found

        return self.wait_until(so_far)

    def call(self, method, *arguments):
        """Returns once the method has called back, without an error."""
        assert self.driver.execute_async_script(
            "const [method, values, done] = arguments;"
            "client[method](...values, (error) => done(error ? String(error) : null));",
            method, arguments) is None


@pytest.fixture
def mqtt_js(driver, site, server, wait_until):
    driver.get(f"{site}/blank.html")
    return lambda **options: MqttJs(driver, wait_until, server.url, options)


def test_mqtt_js_publishes_and_receives_at_each_qos(mqtt_js, connect, version, topic):
    other = connect().subscribe(f"{topic}/out", 2)
    other.publish(f"{topic}/in", "retained", retain=True)
    page = mqtt_js(protocolVersion=version)
    page.call("subscribe", f"{topic}/in", {"qos": 2})
    for qos in range(3):
        page.call("publish", f"{topic}/out", f"é{qos}", {"qos": qos})
        message = other.receive()
        assert (message.text, message.qos) == (f"é{qos}", qos)
        other.publish(f"{topic}/in", qos, qos)
    assert [(each["text"], each["qos"], each["retain"]) for each in page.events("message", 4)] == [
        ("retained", 1, True), ("0", 0, False), ("1", 1, False), ("2", 2, False)]


def test_mqtt_js_with_properties(mqtt_js, topic):
    properties = {"userProperties": {"unit": "°C"}, "contentType": "a/b", "responseTopic": "reply"}
    page = mqtt_js(protocolVersion=5, topicAliasMaximum=4)
    page.call("subscribe", topic, {"qos": 1})
    for _ in range(2):
        page.call("publish", topic, "m", {"qos": 1, "properties": properties})
    for message in page.events("message", 2):
        assert message["topic"] == topic and properties.items() <= message["properties"].items()


def test_a_reloaded_page_has_its_will_sent_and_resumes_its_session(driver, mqtt_js, connect,
                                                                   version, topic):
    other = connect().subscribe(f"{topic}/will")
    options = {"protocolVersion": version, "clientId": unique(), "clean": False,
               "properties": {"sessionExpiryInterval": 600},
               "will": {"topic": f"{topic}/will", "payload": "gone", "qos": 1}}
    mqtt_js(**options).call("subscribe", topic, {"qos": 1})
    driver.refresh()
    assert other.receive().text == "gone"
    other.publish(topic, "waiting")
    page = mqtt_js(**options)
    assert page.session_present and page.events("message", 1)[0]["text"] == "waiting"


def test_the_example_plots_a_native_feed_through_a_failover(rig, healing, driver, site, gateway,
                                                            start_gateway, topic):
    def text(id):
        return driver.execute_script("return document.getElementById(arguments[0]).textContent", id)

    def feed_and_await(points):
        rig.tanist("pub", topic, *range(points - 10, points), "--shared")
        rig.wait_until(lambda: text("latest") == str(points - 1))
        assert text("count") == str(1 + points)

    doomed = start_gateway()
    gateway.connect().publish(topic, -1, 2, retain=True)
    driver.get(f"{site}/?topic={topic}&gateways={doomed.url},{gateway.url}")
    rig.wait_until(lambda: text("latest") == "-1")
    feed_and_await(10)
    rig.kill_leader()
    feed_and_await(20)
    assert doomed.url in text("state")
    doomed.kill()
    feed_and_await(30)
    assert gateway.url in text("state")
