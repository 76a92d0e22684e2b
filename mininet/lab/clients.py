"""`tanist pub` and `tanist sub`, each on its host, with their output in files."""

import itertools
import json
import signal
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import LabError
from .audit import Delivery, Receipt
from .processes import PATIENCE_S, end, last_line, start, wait_for

# The largest message needs a minute to cross three slow links.
LONG_PATIENCE_S = 10 * PATIENCE_S


class Client:
    def __init__(self, name: str, folder: Path, command: list[str]) -> None:
        """The name is its host's, with a number if the host has several."""
        self.name = name
        self._output = folder / f"{name}.json"
        self._errors = folder / f"{name}.log"
        with self._output.open("wb") as output, self._errors.open("wb") as errors:
            self.process = start(command, stdin=subprocess.PIPE, stdout=output, stderr=errors,
                                 bufsize=0)

    def wait_until_ready(self) -> None:
        wait_for(f"{self.name} to connect", self.last_record)

    def last_record(self) -> Any:
        with self._output.open("rb") as file:
            file.seek(max(0, self._output.stat().st_size - 1024))
            lines = file.read().split(b"\n")[:-1]
        if self.process.poll() not in (None, 0):
            raise self.failure()
        return json.loads(lines[-1]) if lines else {}

    def records(self, event: str) -> list[Any]:
        """A killed client may leave half a line."""
        records = map(json.loads, self._output.read_bytes().split(b"\n")[:-1])
        return [record for record in records if record["event"] == event]

    def failure(self) -> LabError:
        return LabError(f"{self.name} has failed: {last_line(self._errors.read_text())}")

    def kill(self) -> None:
        end(self.process)


class Subscriber(Client):
    def ask_to_stop(self) -> None:
        self.process.send_signal(signal.SIGTERM)

    def deliveries(self) -> list[Delivery]:
        """Waits until it has stopped."""
        wait_for(f"{self.name} to stop", lambda: self.process.poll() is not None)
        return [Delivery(one["offset"], one["publisher"], int(one["payload"]), one["size"],
                         one["sent_us"], one["received_us"]) for one in self.records("message")]


class Publisher(Client):
    """Each message is its number, from 0, and padding."""

    def __init__(self, name: str, folder: Path, command: list[str]) -> None:
        super().__init__(name, folder, command)
        self._written = 0
        self._stopping = threading.Event()
        self._feeder = threading.Thread()

    def write(self, size: int, count: int = 1) -> None:
        numbers = range(self._written, self._written + count)
        self._written += count
        rest = memoryview(b"".join(b"%-*d\n" % (size, number) for number in numbers))
        assert self.process.stdin
        with suppress(BrokenPipeError):  # It was killed.
            while rest:
                rest = rest[self.process.stdin.write(rest):]

    def feed(self, size: int, rate: int) -> None:
        """Goes on in the background until `stop_feeding`."""
        def pace() -> None:
            due = time.monotonic()
            while not self._stopping.wait(due - time.monotonic()):
                self.write(size)
                due += 1 / rate

        self._feeder = threading.Thread(target=pace, daemon=True)
        self._feeder.start()

    def flood(self, size: int, count: int) -> None:
        self._feeder = threading.Thread(target=self.write, args=(size, count), daemon=True)
        self._feeder.start()

    def stop_feeding(self) -> None:
        self._stopping.set()
        if self._feeder.ident is not None:
            self._feeder.join(LONG_PATIENCE_S)
        if self._feeder.is_alive():
            raise LabError(f"{self.name} has stopped reading its input")

    def close(self) -> None:
        """It waits for its receipts, and releases its claim."""
        self.stop_feeding()
        assert self.process.stdin
        self.process.stdin.close()
        wait_for(f"{self.name} to close", lambda: self.process.poll() is not None, LONG_PATIENCE_S)

    def complaint(self) -> str | None:
        if self.process.returncode == -signal.SIGKILL:
            return None
        if self.process.returncode not in (0, 3):  # 3 is for a standby.
            return str(self.failure())
        missing = self._written - len(self.receipts())
        return f"{self.name} has no receipt for {missing} message(s)" if missing else None

    def kill(self) -> None:
        self._stopping.set()
        super().kill()

    def receipts(self) -> list[Receipt]:
        """`sent` names no offset. Its publisher is then the only one, so they count from 0."""
        offsets = itertools.count()
        return [Receipt(one["status"],
                        next(offsets) if one["status"] == "sent" else one.get("offset"))
                for one in self.records("result")]

    def was_owner(self) -> bool:
        return any(one["role"] == "owner" for one in self.records("role"))
