"""Holds what subscribers got against what publishers were told. It does no I/O."""

from dataclasses import dataclass
from typing import Mapping, NamedTuple


class Delivery(NamedTuple):
    offset: int
    publisher: str
    number: int  # Its publisher's own count, from 0.
    size: int
    sent_us: int
    received_us: int


class Receipt(NamedTuple):
    status: str
    offset: int | None = None


@dataclass
class Audit:
    """Each counts over all subscribers."""

    lost: int = 0  # Committed or seen by another subscriber, and not delivered at that offset.
    duplicated: int = 0
    reordered: int = 0  # Out of its publisher's order, or not at the next offset.
    leaked: int = 0  # Delivered, although its publisher was told that it was not stored.

    def complaints(self) -> list[str]:
        return [f"{count} message(s) {what}" for what, count in vars(self).items() if count]


def audit(receipts: Mapping[str, list[Receipt]], deliveries: Mapping[str, list[Delivery]],
          first_offset: int = 0) -> Audit:
    """Receipts are by publisher and in its order, and deliveries by subscriber and in its order."""
    owed = {(receipt.offset, publisher, number)
            for publisher, told in receipts.items() for number, receipt in enumerate(told)
            if receipt.offset is not None and receipt.offset >= first_offset}
    owed |= {delivery[:3] for got in deliveries.values() for delivery in got}
    refused = {(publisher, number)
               for publisher, told in receipts.items() for number, receipt in enumerate(told)
               if receipt.status in ("standby", "rejected")}

    found = Audit()
    for got in deliveries.values():
        seen: set[tuple[str, int]] = set()
        latest: dict[str, int] = {}
        next_offset = first_offset
        for offset, publisher, number, *_ in got:
            if (publisher, number) in seen:
                found.duplicated += 1
            elif offset != next_offset or number < latest.get(publisher, 0):
                found.reordered += 1
            seen.add((publisher, number))
            latest[publisher] = number
            next_offset = offset + 1
        found.lost += len(owed - {delivery[:3] for delivery in got})
        found.leaked += len(seen & refused)
    return found
