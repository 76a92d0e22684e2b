"""The two MQTT servers, and the cluster behind the gateways."""

import contextlib
import itertools
import json
import os
import shutil
import socket

from conftest import is_free
from monitoring.conftest import Site
from mqtt.client import PATIENCE_S, Client, Closed, unique
from mqtt.packets import Will
from optional import require
from resizing.rig import Program, own_cluster


@contextlib.contextmanager
def running_cluster(folder, wait_until):
    with own_cluster(folder, wait_until) as rig:
        rig.ports = Ports(rig)
        rig.up()
        yield rig


class Ports:
    """The spare ports of a cluster, in turn."""

    def __init__(self, rig):
        self.count, self.turns = len(rig.spare_ports), itertools.cycle(rig.spare_ports)

    def __next__(self):
        return next(filter(is_free, itertools.islice(self.turns, self.count)))


def start_tool(rig, name, *arguments):
    """As `rig.start`, for a program of the system's."""
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    assert path, f"{name} is not installed; run deploy/setup test"
    stem = rig.scratch / f"{name}-{len(rig.started)}"
    rig.started.append(Program([path, *arguments], stem, rig.environment))
    return rig.started[-1]


def json_lines(rig, *arguments):
    return [json.loads(line) for line in rig.tanist(*arguments, "--json").splitlines()]


def history(rig, topic):
    return rig.tanist("history", topic).splitlines()


def topic_row(rig, topic):
    """What `tanist topics` says of it."""
    return next(row for row in json_lines(rig, "topics") if row["topic"] == topic)


def leaders_pid(rig):
    leader = rig.status()["leader"]
    return next(broker["pid"] for broker in rig.layout()["brokers"] if broker["id"] == leader)


class Server:
    def __init__(self, rig):
        self.rig, self.clients, self.program = rig, [], None
        self.port, self.websocket_port = next(rig.ports), next(rig.ports)
        self.url = f"ws://127.0.0.1:{self.websocket_port}"

    def dial(self, version=5):
        """A client that has sent nothing yet."""
        stream = socket.create_connection(("127.0.0.1", self.port), PATIENCE_S)
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.clients.append(Client(stream, version))
        return self.clients[-1]

    def connect(self, client_id=None, version=5, **fields):
        return self.dial(version).connect(client_id, **fields)

    def accepts_clients(self):
        with contextlib.closing(self.dial()) as client:
            with contextlib.suppress(Closed, ConnectionError):
                return client.try_connect().reason == 0
        return False

    def retained(self, filter, version=5):
        """What a new subscription gets, by topic. The filter ends in /#."""
        reader = self.connect(version=version).subscribe(filter, 2)
        messages = reader.drain(filter.replace("#", "marker"))
        reader.disconnect()
        assert all(message.retain for message in messages)
        assert len({message.topic for message in messages}) == len(messages)
        return {message.topic: message for message in messages}

    def let_pass(self, seconds):
        """Returns once the server's own clock has gone so far, which a delayed will shows."""
        will = Will(f"clock/{unique()}", properties={"will_delay": seconds})
        watcher = self.connect().subscribe(will.topic)
        self.connect(persistent=True, will=will).drop()
        watcher.receive()
        watcher.disconnect()

    def close_clients(self):
        while self.clients:
            self.clients.pop().close()

    def is_running(self):
        return self.program.process.poll() is None

    def log(self):
        return self.program.stderr.read_text()

    def signal(self, number):
        self.program.process.send_signal(number)

    def kill(self):
        self.program.process.kill()
        self.program.wait()

    def stop(self):
        """With SIGTERM. Returns its exit code."""
        self.program.process.terminate()
        return self.program.wait()

    def await_start(self, is_ready):
        self.rig.wait_until(lambda: is_ready() or not self.is_running())
        assert self.is_running(), self.log()


class Gateway(Server):
    """A running `tanist mqtt`. `flags` may replace its --listen, --websocket and --http."""

    def __init__(self, rig, *flags):
        super().__init__(rig)
        self.site, self.flags = Site(next(rig.ports)), list(flags)
        for flag, port in (("--listen", self.port), ("--websocket", self.websocket_port),
                           ("--http", self.site.port)):
            if flag not in flags:
                self.flags += [flag, f"127.0.0.1:{port}"]
        self.start()

    def start(self):
        """Also after it has ended, on the same ports."""
        self.program = self.rig.start("tanist", "mqtt", "--json", *self.flags)
        self.await_start(lambda: self.program.events("ready"))

    def choose(self, gateway, mosquitto):
        """Marks a difference between the servers. docs/mqtt-conformance.md lists each."""
        return gateway

    def choose_by_version(self, gateway, mosquitto_2_0_11, later):
        """For a difference that Mosquitto has given up since. Returns the allowed values."""
        return gateway


class Mosquitto(Server):
    def __init__(self, rig):
        require("mosquitto")
        super().__init__(rig)
        settings = rig.scratch / f"mosquitto-{self.port}.conf"
        settings.write_text(f"allow_anonymous true\nset_tcp_nodelay true\n"
                            f"listener {self.port} 127.0.0.1\n"
                            f"listener {self.websocket_port} 127.0.0.1\nprotocol websockets\n"
                            f"socket_domain ipv4\n")
        self.program = start_tool(rig, "mosquitto", "-c", settings)
        self.await_start(lambda: " running" in self.log())

    def choose(self, gateway, mosquitto):
        return mosquitto

    def choose_by_version(self, gateway, mosquitto_2_0_11, later):
        # Versions between that and 2.0.21 have some of the changes.
        return mosquitto_2_0_11 + ([] if "version 2.0.11 " in self.log() else later)
