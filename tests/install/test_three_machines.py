"""Follows docs/deploy.md, with the real package under a real systemd.

The tests are the chapters of one story, and run in order.
"""

import json
import re

import pytest

from machines import Machine, site
from optional import require
from traffic import TOPIC, Traffic
from user import VERSION, attempt, make_package, snippets

GUIDE = snippets("deploy.md")
ZOOKEEPER = "10.0.0.1:2181,10.0.0.2:2181,10.0.0.3:2181"
AWAIT_BROKER = GUIDE["Restart a broker"].splitlines()[-1]
AWAIT_ZOOKEEPER = GUIDE["Restart ZooKeeper"].splitlines()[-1]


class Deployment:
    """The three servers, and the operator's own machine, where the clients also run."""

    def __init__(self, folder, cgroup, wait_until):
        self.folder, self.cgroup, self.wait_until = folder, cgroup, wait_until
        self.package = make_package(folder / "package")
        self.booted = []
        self.servers = []
        self.own = None

    def add_machine(self, number):
        machine = Machine(number, self.folder, self.cgroup)
        self.booted.append(machine)
        machine.boot(self.wait_until)
        machine.run("dpkg --purge tanist")  # It inherits the packages of this one.
        self.install(machine)
        return machine

    def install(self, machine):
        machine.run("rm -f tanist_*.deb")
        machine.receive(self.package)
        machine.run(GUIDE["Install"])

    def start(self, server):
        server.receive(self.own.home / "cluster.key", self.own.home / "permissions.json")
        server.run(GUIDE["Start ZooKeeper"])
        server.run(GUIDE["Start the brokers"])

    def tanist(self, arguments):
        return self.own.run(f"tanist {arguments} --zookeeper {ZOOKEEPER}")

    def status(self):
        return json.loads(self.tanist("status --json --key-file cluster.key"))

    def check_all_vote(self):
        self.wait_until(lambda: sorted(broker["role"] for broker in self.status()["brokers"]) == [
            "follower", "follower", "leader"])


def show(server, name, unit="tanistd"):
    return server.run(f"systemctl show --value --property {name} {unit}")


def log(server):
    """Of the broker's latest start."""
    return server.run(f"journalctl -o cat _SYSTEMD_INVOCATION_ID={show(server, 'InvocationID')}")


@pytest.fixture(scope="module")
def deployment(tmp_path_factory, wait_until):
    require("systemd-nspawn", "ip", "curl")
    folder = tmp_path_factory.mktemp("machines")
    with site(folder) as cgroup:
        made = Deployment(folder, cgroup, wait_until)
        yield made
        for machine in made.booted:
            if machine.init:  # Shown if a test has failed.
                print(attempt(*machine.command("journalctl -n 40 -u tanistd")).stdout)
            machine.cut_power(wait_until)


@pytest.fixture(scope="module")
def traffic(deployment, wait_until):
    feed = Traffic(deployment.own, ZOOKEEPER)
    feed.check_flows(wait_until)
    yield feed
    feed.stopping.set()


def test_the_package_makes_its_users_and_starts_nothing(deployment):
    deployment.own = deployment.add_machine(100)
    deployment.servers = [deployment.add_machine(number) for number in (1, 2, 3)]
    server = deployment.servers[0]
    for unit, user in [("tanistd", "tanist"), ("tanist-zookeeper", "tanist-zookeeper")]:
        assert 0 < int(server.run(f"id -u {user}")) < 1000
        assert show(server, "ActiveState", unit) == "inactive"
        assert show(server, "UnitFileState", unit) == "disabled"
    assert "libtanist.so" in server.run("ldconfig --print-cache")


def test_the_guide_ends_with_a_message_delivered(deployment):
    deployment.own.run(GUIDE["Make the keys"])
    for server in deployment.servers:
        deployment.start(server)
    assert deployment.own.run(GUIDE["Try it"]).splitlines()[-1] == "opened"
    deployment.check_all_vote()


def test_the_services_are_confined(deployment):
    server = deployment.servers[0]
    for unit, user in [("tanistd", "tanist"), ("tanist-zookeeper", "tanist-zookeeper")]:
        process = f"/proc/{show(server, 'MainPID', unit)}"
        status = dict(re.findall(r"(\w+):\t(\S+)", server.run(f"cat {process}/status")))
        assert status["Uid"] == server.run(f"id -u {user}")
        assert (int(status["CapBnd"], 16), status["NoNewPrivs"], status["Seccomp"]) == (0, "1", "2")
        assert re.search(r"^\S+ / \S+ ro\b", server.run(f"cat {process}/mounts"), re.M)
        assert server.run(f"stat -c '%U %a' /var/lib/{user}") == f"{user} 700"


def test_only_the_ports_in_the_guide_are_open(deployment):
    listening = set()
    for server in deployment.servers:
        server.run(AWAIT_ZOOKEEPER)
        sockets = server.run("ss --no-header --listening --numeric --tcp --udp").splitlines()
        listening |= {line.split()[4].replace(f"10.0.0.{server.number}", "own") for line in sockets}
    assert listening == {"own:7000", "0.0.0.0:2181", "own:2888", "own:3888",
                         "127.0.0.1:7201", "127.0.0.1:7202", "127.0.0.1:7203"}


def test_new_permissions_apply_without_a_restart(deployment, traffic, wait_until):
    own = deployment.own
    publish = f"tanist pub doors/front opened --key-file camera.key --zookeeper {ZOOKEEPER}"
    assert attempt(*own.command(publish)).returncode == 1
    own.run("""sed -i 's|"publish": \\[|&"doors/#", |' permissions.json""")
    for server in deployment.servers:
        process = show(server, "MainPID")
        server.receive(own.home / "permissions.json")
        server.run(GUIDE["Change the permissions"])
        assert show(server, "MainPID") == process
    wait_until(lambda: attempt(*own.command(publish)).returncode == 0)
    traffic.check_flows(wait_until)


def test_a_rolling_upgrade_restarts_brokers_only_when_told(deployment, traffic, wait_until):
    deployment.package = make_package(deployment.folder / "newer", f"{VERSION}+1")
    epoch = deployment.status()["epoch"]
    for server in deployment.servers:
        process = show(server, "MainPID")
        deployment.install(server)
        assert server.run("dpkg-query --show tanist").split() == ["tanist", f"{VERSION}+1"]
        assert show(server, "MainPID") == process
        server.run(GUIDE["Restart a broker"])
        assert server.run(f"readlink /proc/{show(server, 'MainPID')}/exe") == "/usr/bin/tanistd"
        assert show(server, "UnitFileState") == "enabled"
    assert deployment.status()["epoch"] > epoch
    traffic.check_flows(wait_until)


def test_zookeeper_restarts_under_traffic(deployment, traffic, wait_until):
    for server in deployment.servers:
        assert server.run(GUIDE["Restart ZooKeeper"]) in ("Mode: follower", "Mode: leader")
    traffic.check_flows(wait_until)


def test_a_broker_registers_while_a_zookeeper_node_is_down(deployment, traffic, wait_until):
    server = deployment.servers[0]
    server.run("systemctl stop tanist-zookeeper")
    deployment.servers[1].run(AWAIT_ZOOKEEPER)
    for _ in range(8):  # Each time, it tries the nodes in another order.
        server.run("systemctl restart tanistd")
        wait_until(lambda: "is registered in ZooKeeper" in log(server))
        assert show(server, "NRestarts") == "0"
    server.run(GUIDE["Restart ZooKeeper"])
    server.run(AWAIT_BROKER)
    traffic.check_flows(wait_until)


def test_systemd_starts_a_killed_broker_again(deployment, traffic, wait_until):
    leader = deployment.servers[deployment.status()["leader"] - 1]
    leader.run(f"kill -KILL {show(leader, 'MainPID')}")
    wait_until(lambda: show(leader, "NRestarts") == "1")
    leader.run(AWAIT_BROKER)
    traffic.check_flows(wait_until)


def test_a_new_machine_replaces_the_dead_leader(deployment, traffic, wait_until):
    number = deployment.status()["leader"]
    deployment.servers[number - 1].cut_power(wait_until)
    traffic.check_flows(wait_until)
    new = deployment.servers[number - 1] = deployment.add_machine(number)
    deployment.start(new)
    new.run(AWAIT_BROKER)
    new.run(AWAIT_ZOOKEEPER)
    deployment.check_all_vote()
    traffic.check_flows(wait_until)


def test_through_all_that_every_message_arrived_once_and_in_order(deployment, traffic, wait_until):
    traffic.check_nothing_was_lost(wait_until)
    history = deployment.tanist(f"history {TOPIC} --key-file viewer.key")
    assert history.split() == [str(number) for number in range(traffic.sent)]


def test_a_mistake_in_the_configuration_is_named_and_not_retried(deployment):
    server = next(server for server in deployment.servers if server is not deployment.booted[-1])
    server.run("sed -i s/disk-budget/disk-budgie/ /etc/tanist/tanistd.json")
    assert attempt(*server.command("systemctl restart tanistd")).returncode != 0
    assert (show(server, "ActiveState"), show(server, "ExecMainStatus")) == ("failed", "2")
    deployment.wait_until(lambda: "disk-budgie" in log(server))


def test_a_purge_stops_the_services_and_keeps_the_data(deployment):
    server = deployment.booted[-1]  # The replacement, whose data all came from the others.
    processes = [show(server, "MainPID", unit) for unit in ("tanistd", "tanist-zookeeper")]
    server.run("cp /usr/bin/tanistd . && apt-get purge -y tanist && test ! -e /usr/bin/tanistd")
    server.run(" && ".join(f"test ! -e /proc/{process}" for process in processes))
    assert server.run("find /etc/systemd -name 'tanist*'") == ""
    assert server.run("stat -c %U /etc/tanist/cluster.key") == "tanist"
    server.run("./tanistd verify /var/lib/tanist")


def test_a_gateway_runs_under_its_unit(deployment):
    """As docs/mqtt-operations.md says, beside a cluster of its own."""
    machine, guide = deployment.add_machine(101), snippets("mqtt-operations.md")
    machine.run("""
        echo 127.0.0.1 localhost >/etc/hosts
        tanist-cluster up --brokers 1 --secure --detach
        cp tanist-data/keys/client.key gateway.key
        echo secret | tanist mqtt add-user plc --users users.json --publish 'plant/#'""")
    machine.run(guide["Running a gateway"].partition("tanist mqtt")[0])
    machine.run(guide["systemd"].replace("editor", "sed -i s/=ADDRESS_1.*/=127.0.0.1:2181/"))
    machine.run("curl --fail --retry 30 --retry-delay 1 --retry-all-errors 127.0.0.1:7301/readyz")
    machine.run("tanist mqtt add-user cam --users /etc/tanist/mqtt/users.json --certificate")
    deployment.wait_until(lambda: "2 user(s)" in machine.run("journalctl -u tanist-mqtt"))
    machine.run("mosquitto_pub -h localhost -p 8883 --cafile tls.crt -u plc -P secret -q 1 "
                "-t plant/boiler -m 71.5")
    assert machine.run("tanist history plant/boiler --key-file gateway.key") == "71.5"
    machine.run("systemctl stop tanist-mqtt")
    assert show(machine, "ExecMainStatus", "tanist-mqtt") == "0"
