"""The flags, a broker that still waits for its cluster, and systemd's notifications."""

import contextlib
import json
import socket

import pytest

from ledger import events_of, json_lines


def test_it_answers_while_it_waits_for_the_other_voters(lone_broker, wait_until):
    site = lone_broker(voters="1,2,3").site
    wait_until(lambda: "waiting for 2,3 to start" in site.probe("/readyz")[1])
    assert site.probe("/readyz")[0] == 503
    assert site.probe("/healthz") == (200, "ok")
    assert (site.status()["role"], site.status()["cluster"]) == ("starting", None)
    assert site.metrics()['tanist_role{role="starting"}'] == 1


@pytest.fixture
def default_ports():
    """Two free ports that are 200 apart, from those that no cluster of the tests reserves."""
    for _ in range(100):
        with socket.create_server(("127.0.0.1", 0)) as low, contextlib.suppress(OSError):
            listen = low.getsockname()[1]
            with socket.create_server(("127.0.0.1", listen + 200)):
                return listen, listen + 200
    pytest.fail("there are no two free ports that are 200 apart")


def test_the_default_port_is_200_above_and_may_be_taken(lone_broker, default_ports, programs,
                                                        wait_until):
    listen, http = default_ports
    with socket.create_server(("127.0.0.1", http)):
        broker = lone_broker(listen=listen, http=http)
        programs.tanist("pub", "t", "m", "-z", broker.location)
    assert (f"warning: cannot serve HTTP on 127.0.0.1:{http}: Address already in use; going on"
            in broker.log.read_text())
    broker.kill()
    broker.wait()
    wait_until(lone_broker(listen=listen, http=http).site.is_ready)


def test_off_serves_nothing(lone_broker, default_ports, programs):
    listen, http = default_ports
    broker = lone_broker("--http", "off", listen=listen, http=http)
    programs.tanist("pub", "t", "m", "-z", broker.location)
    assert broker.site.probe("/healthz") == (None, "")


def test_a_port_that_was_asked_for_must_be_free(cluster, lone_broker):
    port = cluster.spare_ports[-1]
    with socket.create_server(("127.0.0.1", port)):
        broker = lone_broker("--http", f"127.0.0.1:{port}", "--log-format", "json", http=port)
        assert broker.wait(30) == 1
    line = json.loads(broker.log.read_text())
    assert (line["level"], line["message"]) == (
        "error", f"cannot serve HTTP on 127.0.0.1:{port}: Address already in use")


@pytest.mark.parametrize("flags, cause", [
    (["--http", "7201"], "is not HOST:PORT"),
    (["--http", "0.0.0.0:7201"], "--http 0.0.0.0:7201 is beyond loopback"),
    (["--http", "0.0.0.0:7201"], "give --http-token-file"),
    (["--log-format", "xml"], "neither text nor json")])
def test_wrong_flags_are_wrong_usage(lone_broker, flags, cause):
    broker = lone_broker(*flags, http=1)
    assert broker.wait(30) == 2
    assert cause in broker.log.read_text()


def test_with_keys_it_may_go_beyond_loopback_and_shows_no_secret(lone_broker, programs, tmp_path,
                                                                 wait_until):
    programs.tanist("keygen", tmp_path / "cluster")
    key_file = tmp_path / "cluster.key"
    broker = lone_broker("--key-file", key_file, host="0.0.0.0")
    wait_until(broker.site.is_ready)
    assert broker.site.status()["brokers"][0]["http"] == broker.site.url
    wait_until(lambda: broker.log.read_text().count("anyone who reaches it sees the names") == 1)
    shown = broker.log.read_text() + broker.site.ask("/status").text
    shown += broker.site.ask("/metrics").text
    key = json.loads(key_file.read_text())
    assert key["secret"] not in shown and key["zookeeper"] not in shown


def test_the_metrics_show_a_change_of_the_permissions_and_a_broken_file(lone_broker, programs,
                                                                        tmp_path, wait_until):
    programs.tanist("keygen", tmp_path / "cluster")
    programs.tanist("keygen", tmp_path / "app", "--cluster", tmp_path / "cluster.pub")
    client = {"name": "app", "key": (tmp_path / "app.pub").read_text(), "subscribe": ["a"]}
    file = tmp_path / "permissions.json"
    file.touch(0o644)
    file.write_text(json.dumps({"clients": [client]}))
    site = lone_broker("--key-file", tmp_path / "cluster.key", "--permissions", file,
                       "--keep-bytes", "unlimited").site
    wait_until(site.is_ready)

    def shown():
        metrics = site.metrics()
        return metrics["tanist_permissions_checksum"], metrics["tanist_permissions_file_broken"]

    first = shown()[0]
    file.write_text("{")
    wait_until(lambda: shown() == (first, 1))
    file.write_text("// The same.\n" + json.dumps({"clients": [client]}, indent=2))
    wait_until(lambda: shown() == (first, 0))
    file.chmod(0o666)
    wait_until(lambda: shown() == (first, 1))
    file.chmod(0o664)
    wait_until(lambda: shown() == (first, 0))
    file.write_text(json.dumps({"clients": [{**client, "subscribe": ["b"]}]}))
    wait_until(lambda: shown()[0] != first)
    second = shown()[0]
    file.write_text(json.dumps({"clients": [{**client, "subscribe": ["b"], "hold": ["b"]}]}))
    wait_until(lambda: shown()[0] not in (first, second) and shown()[1] == 0)


@pytest.mark.parametrize("voters, status", [
    ("1", "STATUS=ready: leading epoch 1"),
    ("1,2,3", "STATUS=not ready: a new cluster needs every voter: waiting for 2,3 to start with "
              "--voters 1,2,3")])
def test_it_tells_systemd_without_waiting_for_the_others(lone_broker, tmp_path_factory, voters,
                                                         status):
    path = str(tmp_path_factory.mktemp("sd") / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(path)
        systemd.settimeout(30)

        def hear(line):
            while systemd.recv(4096).decode() != line:
                pass

        broker = lone_broker(voters=voters, NOTIFY_SOCKET=path)
        hear("READY=1")
        assert broker.site.probe("/healthz") == (200, "ok")
        hear(status)
        broker.terminate()
        hear("STOPPING=1")
        assert broker.wait(30) == 0


def test_holding_and_changing_a_hold_need_their_permissions(lone_broker, programs, tmp_path):
    grants = {"reader": ["subscribe"], "holder": ["subscribe", "hold"], "keeper": ["hold"],
              "admin": ["subscribe", "administer"]}
    programs.tanist("keygen", tmp_path / "cluster")
    for name in grants:
        programs.tanist("keygen", tmp_path / name, "--cluster", tmp_path / "cluster.pub")
    file = tmp_path / "permissions.json"
    file.touch(0o644)
    file.write_text(json.dumps({"clients": [
        {"name": name, "key": (tmp_path / f"{name}.pub").read_text(),
         **{right: ["orders/#"] for right in rights}} for name, rights in grants.items()]}))
    broker = lone_broker("--key-file", tmp_path / "cluster.key", "--permissions", file)

    def run(name, *arguments, code=0):
        return programs.tanist(*arguments, "-z", broker.location, "--json",
                               "--key-file", tmp_path / f"{name}.key", code=code)

    def hold(name, code=0):
        return run(name, "sub", "orders/1", "--durable", "d", "--hold", "--from", "oldest",
                   "--count", 1, code=code)

    def holds():
        return [json.loads(line)["hold"] for line in run("keeper", "durables").splitlines()]

    run("cluster", "pub", "orders/1", *"abc")
    for name in "reader", "admin":
        assert "no permission to hold 'orders/1'" in hold(name, code=1)
    assert "no permission to subscribe" in hold("keeper", code=1)
    assert holds() == []

    for name in "keeper", "admin":
        hold("holder")
        for change in ["release", "d"], ["seek", "d", "--from", "oldest"], ["delete", "d"]:
            assert "no permission to hold" in run("reader", "durable", *change, code=1)
        run(name, "durable", "seek", "d", "--from", "oldest")
        assert holds() == [True]
        run(name, "durable", "release", "d")
        assert holds() == [False]
    run("reader", "durable", "delete", "d")
    assert holds() == []


class KeyedQueue:
    """A broker with keys, and one job for a group that gives it one attempt."""

    GRANTS = {
        "reader": {right: ["#"] for right in ("subscribe", "hold", "publish")},
        "admin": {"administer": ["orders/#"], "publish": ["dead/g"]},
        "narrow": {"work": ["orders/1"], "publish": ["dead/g"]},
        "mute": {"work": ["orders/#"]},
        "worker": {"work": ["orders/#"], "publish": ["dead/g"]},
        "biller": {"work": ["orders/#"], "publish": ["dead/g", "bills"]},
        "stranger": {"work": ["other"], "administer": ["other"]}}
    WORK = "work", "orders/+", "--group", "g", "--attempts", 1, "--job-timeout", "10m"

    def __init__(self, lone_broker, programs, folder):
        self.programs, self.folder = programs, folder
        programs.tanist("keygen", folder / "cluster")
        for name in self.GRANTS:
            programs.tanist("keygen", folder / name, "--cluster", folder / "cluster.pub")
        self.grant(self.GRANTS)
        self.broker = lone_broker("--key-file", folder / "cluster.key",
                                  "--permissions", folder / "permissions.json")
        self.run("cluster", "pub", "orders/1", "job")

    def grant(self, grants):
        file = self.folder / "next.json"
        file.touch(0o644)
        file.write_text(json.dumps({"clients": [
            {"name": name, "key": (self.folder / f"{name}.pub").read_text(), **rights}
            for name, rights in grants.items()]}))
        file.replace(self.folder / "permissions.json")

    def flags(self, name):
        return "-z", self.broker.location, "--json", "--key-file", self.folder / f"{name}.key"

    def run(self, name, *arguments, code=0):
        return self.programs.tanist(*arguments, *self.flags(name), code=code)

    def work(self, name, *rest, code=0):
        return self.programs.tanist(*self.WORK, "--count", 1, *self.flags(name), *rest, code=code)

    def groups(self, *fields, name="cluster"):
        return [tuple(map(each.get, fields)) for each in json_lines(self.run(name, "groups"))]

    def assert_the_attempt_is_unused(self, *rest):
        events = json_lines(self.work("biller", *rest))
        job, outcome = (each for each in events if each["event"] in ("job", "outcome"))
        assert (job["offset"], job["attempt"], outcome["outcome"]) == (0, 1, "done")


@pytest.fixture
def queue(lone_broker, programs, tmp_path):
    return KeyedQueue(lone_broker, programs, tmp_path)


def test_a_worker_needs_its_permissions_and_a_refusal_uses_no_attempt(queue):
    for name in "reader", "admin", "narrow":
        assert "no permission to work on 'orders/+'" in queue.work(name, code=1)
    refusal = queue.work("mute", code=1)
    assert "dead letters" in refusal and "no permission to publish" in refusal
    assert queue.groups() == []

    to_bills = "--publish", "bills", "--", "cat"
    refusal = queue.work("worker", *to_bills, code=1)
    assert "no permission to publish" in refusal and "'bills'" in refusal
    assert queue.groups("waiting", "dead", "done") == [(1, 0, 0)]
    queue.assert_the_attempt_is_unused(*to_bills)
    assert len(json_lines(queue.run("reader", "history", "bills"))) == 1
    assert "no permission to subscribe" in queue.run("worker", "history", "orders/1", code=1)


@pytest.mark.parametrize("left, cause", [({"publish": ["dead/g"]}, "no permission to work on"),
                                         ({"work": ["orders/+"]}, "dead letters")])
def test_a_worker_that_loses_a_permission_ends_and_uses_no_attempt(queue, programs, wait_until,
                                                                   left, cause):
    worker = programs.start("tanist", *queue.WORK, *queue.flags("worker"), "--", "sleep", 600)
    wait_until(lambda: queue.groups("in_progress") == [(1,)])
    queue.grant(queue.GRANTS | {"worker": left})
    assert worker.wait(30) == 1
    assert cause in worker.log.read_text()
    assert [each["outcome"] for each in events_of(worker, "outcome")] == ["lost"]
    queue.assert_the_attempt_is_unused()


@pytest.mark.parametrize("name", ["mute", "admin"])
def test_changing_a_group_needs_work_or_administer(queue, name):
    queue.work("worker", "--", "false")
    for change in ["set", "g", "--attempts", 2], ["redrive", "g"], ["delete", "g"]:
        assert "no permission to work on" in queue.run("reader", "group", *change, code=1)
        for blind in "narrow", "stranger":
            assert "no group named 'g'" in queue.run(blind, "group", *change, code=1)
    assert queue.groups(name="stranger") == []
    assert queue.groups("attempts", "waiting", "dead", name=name) == [(1, 0, 1)]

    queue.run(name, "group", "set", "g", "--attempts", 2)
    queue.run(name, "group", "redrive", "g")
    assert queue.groups("attempts", "waiting", "dead") == [(2, 1, 0)]
    queue.run(name, "group", "delete", "g")
    assert queue.groups() == []


@pytest.mark.parametrize("host", ["0.0.0.0", "[::]"])
def test_a_token_lets_it_go_beyond_loopback(lone_broker, token_file, wait_until, host):
    if host == "[::]" and not socket.has_dualstack_ipv6():
        pytest.skip("this machine has no IPv6")
    site = lone_broker("--http-token-file", token_file, host=host).site
    wait_until(site.is_ready)
    assert site.ask("/status").status == 401
    assert site.ask("/healthz", Host="elsewhere.example").status == 421
