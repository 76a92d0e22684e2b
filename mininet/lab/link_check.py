"""Measures that a link is as it was asked to be. Where it is not, the tools seldom say so."""

import math
import re
import subprocess
from dataclasses import dataclass

from .topology import Shape

PING_BITS = 98 * 8
LONGEST_CHECK_S = 20


@dataclass(frozen=True)
class Measurement:
    link: str
    asked: Shape
    pings: int
    answers: int
    shortest_round_trip_ms: float

    @property
    def delay_ms(self) -> float:
        return self.shortest_round_trip_ms / 2

    @property
    def loss_percent(self) -> float:
        return 100 * (1 - math.sqrt(self.answers / self.pings))

    def complaint(self) -> str | None:
        chance = _chance_of_no_answer(self.asked)
        deviation = math.sqrt(self.pings * chance * (1 - chance))
        if abs(self.pings - self.answers - self.pings * chance) > 5 * deviation + 1:
            return (f"the link {self.link} should lose {self.asked.loss_percent:g}% of its "
                    f"packets, and loses {self.loss_percent:.2f}%")
        # wirefilter counts in whole milliseconds, so it may be early or late by one.
        asked_ms = self.asked.delay_ms
        longest_ms = 1.1 * asked_ms + 1.5 + _sending_ms(self.asked)
        if not max(asked_ms / 4, asked_ms - 1) <= self.delay_ms <= longest_ms:
            return (f"the link {self.link} should have a delay of {asked_ms:g} ms, "
                    f"and has {self.delay_ms:.2f} ms")
        return None


def _sending_ms(shape: Shape) -> float:
    return PING_BITS / 1000 / (shape.bandwidth_mbit or math.inf)


def _chance_of_no_answer(shape: Shape) -> float:
    return 1 - (1 - shape.loss_percent / 100) ** 2


def measure(link: str, shape: Shape, enter: list[str], address: str) -> Measurement:
    # Enough that a link with no loss at all is well beyond chance, as far as time allows.
    chance = _chance_of_no_answer(shape)
    interval_s = max(1, 2 * _sending_ms(shape)) / 1000
    pings = min(math.ceil(40 / chance), int(LONGEST_CHECK_S / interval_s)) if chance else 10
    ahead = 1 + min(pings // 20, 20)  # Or ping would wait 10 ms for each answer.
    output = subprocess.run(
        [*enter, *f"ping -qn -c {pings} -i {interval_s:f} -l {ahead} -W 2 {address}".split()],
        capture_output=True, text=True, env={"LC_ALL": "C", "PATH": "/usr/bin:/bin"},
        start_new_session=True).stdout
    answers = re.search(r"(\d+) received", output)
    shortest = re.search(r"= ([\d.]+)/", output)
    return Measurement(link, shape, pings, int(answers[1]) if answers else 0,
                       float(shortest[1]) if shortest else math.inf)
