"""Real brokers and clients of Tanist 0.1, together with those of this build."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import REPOSITORY, Cluster, reserve_ports
from optional import HAS_MODULE

OLD = Path(os.environ["TANIST_OLD_BIN"])
NEW = Cluster(None, 0).bin
BROKERS = 1, 2, 3


class MixedCluster:
    """Each call names the folder of the programs that are to make it."""

    def __init__(self, folder, port_base, wait_until):
        self.folder, self.port_base, self.wait_until = folder, port_base, wait_until
        self.environment = {**os.environ, "TANIST_ZOOKEEPER": f"127.0.0.1:{port_base}"}
        self.children = []

    def run(self, *command, stdin=None):
        return subprocess.run(list(map(str, command)), env=self.environment, text=True, input=stdin,
                              capture_output=True, timeout=120)

    def output(self, *command, stdin=None):
        done = self.run(*command, stdin=stdin)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def control(self, release, subcommand, *arguments):
        return self.output(release / "tanist-cluster", subcommand, "--dir", self.folder, *arguments)

    def up(self, release, *flags):
        self.control(release, "up", "--detach", "--port-base", self.port_base, *flags)

    def status(self, release=NEW):
        return json.loads(self.output(release / "tanist", "status", "--json"))

    def process(self, broker):
        return json.loads(self.control(NEW, "status", "--json"))["brokers"][broker - 1]

    def stop(self, broker):
        os.kill(self.process(broker)["pid"], signal.SIGTERM)
        self.wait_until(lambda: not self.process(broker)["running"])

    def replace(self, broker, release):
        self.stop(broker)
        self.control(release, "start", broker)
        self.up(NEW)

    def lead_with(self, brokers):
        """Restarts new leaders, since a handover need not choose one of these."""
        def leads():
            leader = self.status()["leader"]
            if leader not in brokers:
                self.replace(leader, NEW)
            return leader in brokers
        self.wait_until(leads, timeout=120)

    def start(self, *command, **options):
        child = subprocess.Popen(list(map(str, command)), text=True, stdin=subprocess.PIPE,
                                 **{"env": self.environment, "stdout": subprocess.PIPE, **options})
        self.children.append(child)
        return child

    def start_old_broker(self, broker, folder):
        return self.run(OLD / "tanistd", "--id", broker, "--voters", "1,2,3", "--data-dir", folder,
                        "--zookeeper", f"127.0.0.1:{self.port_base}", "--http", "off",
                        "--listen", self.process(broker)["endpoint"])


class Feed:
    """Runs feed.py on one release's Python module."""

    def __init__(self, cluster, release, topic):
        self.wait_until = cluster.wait_until
        environment = {**cluster.environment, "PYTHONPATH": str(release.parent / "python")}
        self.child = cluster.start(sys.executable, "-B", Path(__file__).with_name("feed.py"), topic,
                                   env=environment)
        self.version = self.child.stdout.readline().strip()

    def count(self):
        print(file=self.child.stdin, flush=True)
        return int(self.child.stdout.readline())

    def await_flow(self):
        before = self.count()
        self.wait_until(lambda: self.count() > before + 20)

    def finish(self):
        printed, _ = self.child.communicate(timeout=60)
        assert self.child.returncode == 0
        return int(printed)


@pytest.fixture
def mixed(tmp_path, wait_until):
    port_base, marker = reserve_ports()
    with marker:
        cluster = MixedCluster(tmp_path / "cluster", port_base, wait_until)
        yield cluster
        for child in cluster.children:
            child.kill()
            child.communicate()
        cluster.control(NEW, "down")


def contents_of(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def assert_one_line(done, *words):
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1, done.stderr
    assert all(word in done.stderr for word in words), done.stderr


@pytest.mark.parametrize("keys", [False, True], ids=["plain", "secure"])
def test_old_clients_lose_nothing_while_brokers_are_replaced_and_the_level_rises(mixed, tmp_path,
                                                                                 keys):
    mixed.up(OLD, *["--secure"] * keys)
    if keys:
        mixed.environment["TANIST_KEY_FILE"] = str(mixed.folder / "keys" / "client.key")
    with (tmp_path / "read").open("w") as read:
        mixed.start(OLD / "tanist", "sub", "feeds/old", "--from", "oldest", stdout=read)
    old = Feed(mixed, OLD, "feeds/old")
    # Under a sanitizer there is no new module, and the old clients alone watch the brokers.
    new_feeds = [Feed(mixed, NEW, "feeds/new")] if HAS_MODULE else []
    assert old.version == "0.1.0" and all(new.version != old.version for new in new_feeds)

    def then_flows(step, *arguments):
        step(*arguments)
        for feed in old, *new_feeds:
            feed.await_flow()

    for broker in BROKERS:
        then_flows(mixed.replace, broker, NEW)
    then_flows(mixed.replace, 2, OLD)
    then_flows(mixed.lead_with, [2])  # It reads what the new brokers wrote, and they follow it.
    assert_one_line(mixed.run(NEW / "tanist", "upgrade"), "broker 2", "upgrade every broker")
    then_flows(mixed.output, NEW / "tanist", "step-down")
    assert_one_line(mixed.run(NEW / "tanist", "upgrade"), "broker 2 runs Tanist 0.1.0")
    assert mixed.status()["level"] == 1

    then_flows(mixed.replace, 2, NEW)
    then_flows(mixed.output, NEW / "tanist", "upgrade")
    then_flows(mixed.control, NEW, "kill", "leader")
    then_flows(mixed.up, NEW)
    then_flows(mixed.control, NEW, "add", "--learner")
    assert mixed.status()["level"] == 2
    assert [broker["id"] for broker in mixed.status(OLD)["brokers"]] == list(BROKERS)

    for new in new_feeds:
        new.finish()
    expected = "".join(f"{number}\n" for number in range(old.finish()))
    mixed.wait_until(lambda: len((tmp_path / "read").read_text()) >= len(expected))
    assert (tmp_path / "read").read_text() == expected


def test_a_folder_with_packs_durables_marks_and_limits_opens_whole_at_both_levels(mixed):
    def publish(topic, lines, *flags):
        mixed.output(OLD / "tanist", "pub", topic, *flags, stdin="".join(f"{n}\n" for n in lines))

    def everything(release=OLD):
        commands = ["history", "#"], ["topics"], ["durables"]
        return [mixed.output(release / "tanist", *command, "--json") for command in commands]

    def publishes_mark(mark):
        done = mixed.run(OLD / "tanist", "pub", "marked", "--gapless", stdin=f"{mark} x\n")
        return done.returncode == 0

    def all_have(files):
        return all(list((mixed.folder / f"broker-{broker}").glob(files)) for broker in BROKERS)

    mixed.up(OLD, "--", "--disk-budget", "32MiB")
    mixed.output(OLD / "tanist", "topic", "set", "limited", "--keep-messages", 3,
                 "--keep-for", "1d")
    publish("limited", range(10))
    publish("marked", [f"{mark} m" for mark in (5, 6, 7)], "--gapless")
    publish("large", [f"{number:1000}" for number in range(5000)])
    mixed.output(OLD / "tanist", "sub", "large", "--durable", "d", "--from", "oldest", "--count", 7)
    mixed.wait_until(lambda: all_have("*.pack"))
    stored = everything()
    assert len(stored[0].splitlines()) == 5006 and '"lag":4993' in stored[2]

    for step in "level 1", "back to 0.1", "level 2", "level 2, restarted":
        mixed.control(NEW, "down")
        mixed.up(OLD if step == "back to 0.1" else NEW)
        if step == "level 2":
            mixed.output(NEW / "tanist", "upgrade")
            mixed.wait_until(lambda: all_have("*.index"))
        assert everything() == stored, step
        for old, new in zip(*("".join(texts).splitlines() for texts in (stored, everything(NEW))),
                            strict=True):
            assert new.startswith(old[:-1]), step  # It may have more members.
        assert not publishes_mark(7), step
    assert publishes_mark(8)
    last = json.loads(mixed.output(NEW / "tanist", "history", "marked", "--last", 1, "--json"))
    assert mixed.output(NEW / "tanist", "history", "marked", "--since", "1h",
                        "--until", last["committed_at"]) == "m\n" * 3


def test_a_new_broker_at_level_1_writes_only_what_the_old_one_reads(mixed):
    mixed.up(OLD, "--", "--disk-budget", "16MiB")
    for broker in BROKERS:
        mixed.replace(broker, NEW)
    mixed.output(NEW / "tanist", "pub", "gone", "x")
    mixed.output(NEW / "tanist", "sub", "#", "--durable", "d", "--from", "oldest", "--count", 1)
    mixed.output(NEW / "tanist", "topic", "delete", "gone")
    mixed.output(NEW / "tanist", "pub", "t", stdin=f"{'':1000}\n" * 3000)
    mixed.wait_until((mixed.folder / "broker-1" / "checkpoint").exists)
    mixed.control(NEW, "down")
    shutil.rmtree(mixed.folder / "broker-3")
    mixed.up(NEW)
    mixed.control(NEW, "down")
    for broker in BROKERS:
        assert "3000 message(s)" in mixed.output(OLD / "tanistd", "verify",
                                                 mixed.folder / f"broker-{broker}")


def test_an_old_broker_stops_at_a_folder_or_a_cluster_of_level_2_and_harms_nothing(mixed, tmp_path):
    mixed.up(NEW)
    mixed.output(OLD / "tanist", "pub", "t", "kept")
    mixed.stop(1)
    folder = mixed.process(1)["data_dir"]
    before, epoch = contents_of(folder), mixed.status()["epoch"]
    for where in folder, tmp_path / "empty":
        done = mixed.start_old_broker(1, where)
        assert done.returncode == 1
        assert "is in format 2" in done.stderr.splitlines()[-1], done.stderr
    assert contents_of(folder) == before and mixed.status()["epoch"] == epoch
    mixed.up(NEW)
    assert mixed.output(OLD / "tanist", "history", "t") == "kept\n"


def test_what_old_brokers_lack_gives_one_line_that_says_what_to_upgrade(mixed, tmp_path):
    mixed.up(OLD)
    for command in ("upgrade", "brokers add 4", "brokers remove 1", "sub t --since 1m",
                    "history t --until 1m", "sub t --durable d --hold", "durable release d",
                    "durable seek d --from 0", "topic set t/# --keep-for 1h", "topics --patterns",
                    "work t --group g", "work t --group g -- true", "groups", "group redrive g",
                    "group set g --attempts 2", "group delete g"):
        assert_one_line(mixed.run(NEW / "tanist", *command.split()), "upgrade every broker")
    joiner = mixed.run(NEW / "tanistd", "--id", 4, "--join", "--data-dir", tmp_path / "4", "--http",
                       "off", "-z", f"127.0.0.1:{mixed.port_base}",
                       "--listen", f"tcp://127.0.0.1:{mixed.port_base + 60}")
    assert joiner.returncode == 1 and "tanist upgrade" in joiner.stderr


def test_an_old_subscriber_that_is_ahead_of_the_history_is_told_and_begins_anew(mixed, tmp_path):
    def with_brokers_down(act):
        for broker in BROKERS:
            mixed.control(NEW, "kill", broker)
        for broker in BROKERS:
            act(mixed.folder / f"broker-{broker}", tmp_path / str(broker))
        mixed.up(NEW)

    def events():
        lines = (tmp_path / "read").read_text().splitlines(keepends=True)
        return [event.get("payload", event["event"])
                for event in (json.loads(line) for line in lines if line.endswith("\n"))]

    mixed.up(NEW)
    mixed.output(OLD / "tanist", "pub", "t", "a")
    with_brokers_down(shutil.copytree)
    with (tmp_path / "read").open("w") as read:
        mixed.start(OLD / "tanist", "sub", "t", "--from", "oldest", "--json", stdout=read)
    mixed.output(OLD / "tanist", "pub", "t", "undone", "undone")
    mixed.wait_until(lambda: len(events()) == 4)
    with_brokers_down(lambda folder, copy: (shutil.rmtree(folder), shutil.copytree(copy, folder)))
    mixed.output(OLD / "tanist", "pub", "t", "fresh")
    mixed.wait_until(lambda: "fresh" in events())
    assert events() == ["subscribed", "a", "undone", "undone", "deleted", "a", "fresh"]


def test_the_page_on_upgrading_works_as_it_stands(mixed, tmp_path):
    page = (REPOSITORY / "docs" / "upgrading.md").read_text()
    section = page.split("## Try it on one machine")[1].split("\n## ")[0]
    blocks = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    assert blocks
    mixed.folder = tmp_path / "tanist-data"
    script = "".join(blocks).replace("up --detach", f"up --detach --port-base {mixed.port_base}")
    printed = mixed.output("bash", "-ec", f"cd '{tmp_path}'; OLD='{OLD}' NEW='{NEW}'\n{script}")
    assert "level 2" in printed and printed.endswith("before\nafter\n")
