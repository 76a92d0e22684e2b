"""What the audits share, which compare every metric with a count that is made another way."""

import contextlib
import time
from collections import Counter
from datetime import datetime
from pathlib import Path

from monitoring.ledger import Between, events_of, json_lines

MIB = 2**20
PATIENCE_S = 30
SMALL_DISK = ("--disk-budget", "16MiB")

# A batch has a header of 17 bytes, and each message its flags, its time and its size.
READING, READING_BATCH_BYTES = "r" * 20, 17 + 3 + 20
LARGE, LARGE_BATCH_BYTES = "x" * 100_000, 17 + 5 + 100_000


def labelled(label, values):
    return {f'{{{label}="{key}"}}': value for key, value in values.items()}


def age_since(moment, unit=1):
    """As a broker may have measured it a little earlier."""
    age = time.time() - moment
    return Between(max(age / 2, age - 0.5) / unit, age / unit)


def agree(site, counts):
    """Waits until each metric has the value that `counts()` gives for it just after the scrape.

    A metric with labels takes a dict of its series, and any that is left out must be 0."""
    deadline = time.monotonic() + PATIENCE_S
    while True:
        metrics, counted = site.metrics(), {}
        for name, count in counts().items():
            series = count if isinstance(count, dict) else {"": count}
            counted |= {each: 0 for each in metrics if each.startswith(name + "{")}
            counted |= {name + labels: value for labels, value in series.items()}
        shown = {each: metrics.get(each) for each in counted}
        if shown == counted or time.monotonic() > deadline:
            assert shown == counted, {each: f"shown {shown[each]}, counted {count}"
                                      for each, count in counted.items() if shown[each] != count}
            return
        time.sleep(0.02)


class Rig:
    """A broker that is a cluster by itself, and its clients."""

    def __init__(self, broker, programs, wait_until):
        self.broker, self.programs, self.wait_until = broker, programs, wait_until
        self.site, self.where = broker.site, ("-z", broker.location, "--json")
        self.folder = Path(self.flag("--data-dir"))
        self.port = int(self.flag("--listen").split(":")[1])
        wait_until(lambda: "leading epoch" in broker.log.read_text())

    def flag(self, name):
        return self.broker.args[self.broker.args.index(name) + 1]

    @contextlib.contextmanager
    def stopped(self):
        self.broker.terminate()
        assert self.broker.wait(PATIENCE_S) == 0
        yield
        self.broker = self.programs.start("tanistd", *self.broker.args[1:])
        self.wait_until(self.site.is_ready)

    def agree(self, counts):
        agree(self.site, counts)

    def tanist(self, *arguments, **options):
        return json_lines(self.programs.tanist(*arguments, *self.where, **options))

    def start(self, *arguments, until):
        process = self.programs.start("tanist", *arguments, *self.where)
        self.wait_until(lambda: events_of(process, until))
        return process

    def subscribe(self, *arguments):
        return self.start("sub", *arguments, "--head", 1, until="subscribed")

    def leave_durable(self, name, *arguments):
        process = self.subscribe(*arguments, "--durable", name)
        process.terminate()
        assert process.wait(PATIENCE_S) == 0

    def publish(self, topic, message, count, code=0):
        """How many messages had each fate."""
        lines = self.tanist("pub", topic, stdin=f"{message}\n" * count, code=code)
        return Counter(line["status"] for line in lines if line["event"] == "result")

    def publish_singly(self, topic, message, count):
        """Each message is a batch."""
        process = self.start("pub", topic, until="role")
        for sent in range(1, count + 1):
            process.stdin.write(f"{message}\n".encode())
            self.wait_until(lambda: process.log.read_text().count('"committed"') == sent)
        process.communicate(timeout=PATIENCE_S)

    def kept(self, topic):
        return self.tanist("history", topic, "--head", 1)

    def oldest_time(self, topic, offset=0):
        """Of the messages that are kept, from that offset on."""
        text = next(each for each in self.kept(topic) if each["offset"] >= offset)["committed_at"]
        return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()
