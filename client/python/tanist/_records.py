"""The plain values that calls return and callbacks get."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Iterable, Mapping, TypeAlias

# A str, or anything with a buffer, for which Python before 3.12 has no type.
Payload: TypeAlias = Any
Headers: TypeAlias = Mapping[str, str | bytes] | Iterable[tuple[str, str | bytes]]


class _StrEnum(str, Enum):
    """Equals its own word, and prints as it."""

    def __str__(self) -> str:
        return str(self.value)


class Status(_StrEnum):
    """The fate of a published message. Each member equals its word, such as "committed".

    COMMITTED: The message is synced to the disks of a majority of the brokers.
    STANDBY: Another publisher owns the topic, so the message was not stored.
    REJECTED: The message was not stored, and the receipt has the cause.
    UNKNOWN: Time ran out. The message is stored at most once.
    SENT: The message is on its way. This comes only with ack="none" or relay=True.
    DROPPED: The message never left this process. This comes only with ack="none" or relay=True.
    """
    COMMITTED = "committed"
    STANDBY = "standby"
    REJECTED = "rejected"
    UNKNOWN = "unknown"
    SENT = "sent"
    DROPPED = "dropped"


class Role(_StrEnum):
    """Says who is active, among publishers, repliers or durable subscribers that stand by for each
    other. Each member equals its word, such as "owner".

    OWNER: This one publishes, answers or is served.
    STANDBY: This one waits to take over.
    """
    OWNER = "owner"
    STANDBY = "standby"


class JobOutcome(_StrEnum):
    """Says how one run of a job has ended. Each member equals its word, such as "done".

    DONE: The cluster has recorded it as done, and never gives it out again.
    RETRY: It has failed, was handed back, or its results were rejected. It will run again.
    DEAD: It has failed for the last time, and goes to the dead-letter topic.
    LOST: The worker no longer had it, and the cluster has not confirmed what the worker said.
    """
    DONE = "done"
    RETRY = "retry"
    DEAD = "dead"
    LOST = "lost"


@dataclass(frozen=True, slots=True)
class Receipt:
    """Tells what became of a published message. `offset` is set only if it is committed, and
    `cause` says why it is not, unless `status` says all. A receipt is true only if its status is
    committed or sent."""
    status: Status
    offset: int | None = None
    cause: str | None = None

    def __bool__(self) -> bool:
        """Whether it is committed or, with ack="none" or relay=True, sent."""
        return self.status in (Status.COMMITTED, Status.SENT)


@dataclass(frozen=True, slots=True)
class Reply:
    """A replier's handler returns this instead of a bare payload, to send headers too."""
    payload: Payload
    headers: Headers | None = None


@dataclass(frozen=True, slots=True)
class JobReport:
    """`on_outcome` gets this for each run of a job. `attempt` counts from 1, and `error` says why
    the job is not done, or is None."""
    topic: str
    offset: int
    attempt: int
    outcome: JobOutcome
    error: str | None = None


@dataclass(frozen=True, slots=True)
class RoleChange:
    """`on_role` gets this when the role or the owner changes. `owner` is the owner's name, or None
    if there is no owner or the topic is shared."""
    role: Role
    owner: str | None


@dataclass(frozen=True, slots=True)
class OwnerChange:
    """A topic passed from `previous` to `owner`, whose messages begin at `offset`. A name is None
    for nobody.

    `cause` is "claimed", "returned" or "strength" if the new owner came, was heard again or won by
    a change of strength. Otherwise the old owner "closed", "disconnected", was "silent" for its
    lease, missed its "deadline", lost its session ("expired"), returned to a topic that had changed
    kind ("conflict"), or lost its permission ("forbidden").
    """
    topic: str
    offset: int
    owner: str | None
    previous: str | None
    cause: str


@dataclass(frozen=True, slots=True)
class ConnectionChange:
    """The client has found a leader, or has lost it if `connected` is False. `leader` is the id of
    that broker, `endpoint` is its address, and `epoch` numbers its term as leader."""
    connected: bool
    epoch: int
    leader: int
    endpoint: str


@dataclass(frozen=True, slots=True)
class Shortfall:
    """A gapless publisher took over, and no longer had the marks between `after` and `before`.
    `after` is the topic's last mark, or None if it had none."""
    after: int | None
    before: int


@dataclass(frozen=True, slots=True)
class Gap:
    """The subscriber will not get the offsets in range(start, stop) of `topic`. For a RingReader,
    these are message numbers and the name of the ring.

    `cause` is "retention" if the topic no longer keeps them, "deletion" if it was deleted, "damage"
    if every copy is damaged, "slow" if the reader was behind, and "relay" if a relayed topic passed
    them on while the reader was behind or away. It is "unknown" while the leader runs Tanist 0.1.
    Two gaps of the same offsets are equal, whatever their causes.
    """
    topic: str
    start: int
    stop: int
    cause: str = field(default="unknown", compare=False)


@dataclass(frozen=True, slots=True)
class Rewind:
    """The cluster has gone back in time, to a backup or a survivor, and the subscriber had read on
    beyond that point. Offset `previous` would have come next, and now `offset` does. The messages
    that the subscriber had from `offset` on are no longer in `topic`.

    A durable subscriber also gets this if it was out of touch while Client.seek_durable moved its
    subscription back. Then the same messages come again.
    """
    topic: str
    previous: int
    offset: int


@dataclass(frozen=True, slots=True)
class RingMessage:
    """A message that was copied out of a ring. `number` counts from 0, across writers. `missed`
    counts the messages just before this one that were overwritten before they were read.

    `lost` counts those just before it that never reached the writer, such as in a mirror's gap.
    `undone` counts earlier ones that the writer's source has taken back, as in a mirror's rewind.
    """
    payload: bytes = field(repr=False)
    number: int
    missed: int
    is_key: bool
    lost: int = 0
    undone: int = 0


@dataclass(frozen=True, slots=True)
class RingContents:
    """A ring holds the messages whose numbers are in range(first_number, next_number). `lost` and
    `undone` are the sums of those of all its RingMessages, over its whole life."""
    capacity_bytes: int
    used_bytes: int
    first_number: int
    next_number: int
    lost: int
    undone: int


@dataclass(frozen=True, slots=True)
class RingStatus:
    """Describes one of this host's rings. `owner`, `mode` and `file_bytes` are those of its file.
    `writer_pid` is None if it has no writer in this PID namespace. If the file cannot be read as a
    ring, `contents` is None and `problem` says why."""
    name: str
    owner: str
    mode: int
    file_bytes: int
    writer_pid: int | None
    contents: RingContents | None
    problem: str | None


@dataclass(frozen=True, slots=True)
class BrokerStatus:
    """Describes one broker. `role` is "leader", "follower", "learner", "recovering" or "down".
    `lag` counts the committed log entries that the broker has not confirmed to the leader.

    `version` is that of its Tanist, and `subscriptions` counts those that it serves. Each is None
    if the leader does not say. A broker that is no `voter` is a learner, and one that is `joining`
    becomes a voter once it has `caught_up`: it has the whole history, and keeps up with the leader.
    """
    id: int
    role: str
    lag: int
    endpoint: str
    version: str | None = None
    subscriptions: int | None = None
    voter: bool = True
    joining: bool = False
    caught_up: bool = False


@dataclass(frozen=True, slots=True)
class ClusterWarning:
    """Says what is wrong, what that puts at risk, and what to do, as the live page does. `severity`
    is "notice", "warning" or "critical". `code` names its kind, such as "broker_down"."""
    severity: str
    code: str
    problem: str
    risk: str
    remedy: str


@dataclass(frozen=True, slots=True)
class ClusterStatus:
    """Describes the cluster. `leader` is the id of the broker that leads, and `epoch` numbers its
    term as leader. `level` is the cluster's feature level, which Client.upgrade raises. The worst
    of the `warnings` comes first. `reporter` is the broker that says all this: one that does not
    lead knows only which brokers answer it."""
    epoch: int
    leader: int
    brokers: list[BrokerStatus]
    level: int = 1
    warnings: list[ClusterWarning] = field(default_factory=list)
    reporter: int = 0


@dataclass(frozen=True, slots=True)
class ClaimStatus:
    """Describes one publisher's claim on a topic. A claim that is not `live` is suspended, and
    keeps its rank."""
    publisher: str
    strength: int
    shared: bool
    live: bool
    role: Role


@dataclass(frozen=True, slots=True)
class Ownership:
    """Lists a topic's claims, best first. `owner` is None if no claim is live, or the topic is
    shared."""
    owner: str | None
    claims: list[ClaimStatus]
    last_handover: OwnerChange | None


@dataclass(frozen=True, slots=True)
class Retention:
    """A topic keeps its latest messages, as far as all three limits allow. `age` is in seconds, and
    math.inf means no limit."""
    messages: float
    bytes: float
    age: float


@dataclass(frozen=True, slots=True)
class PatternRetention:
    """Gives the limits of every topic that matches `pattern`. Each is as in Retention, or None if
    the pattern does not set it."""
    pattern: str
    messages: float | None
    bytes: float | None
    age: float | None


@dataclass(frozen=True, slots=True)
class LimitSources:
    """Says where each of a topic's limits was set. Each is the topic's own name, a pattern, or None
    for the cluster's default."""
    messages: str | None
    bytes: str | None
    age: str | None


@dataclass(frozen=True, slots=True)
class TopicStatus:
    """Describes one topic, whose history is range(first_offset, next_offset). `publishers` counts
    the live ones. `retention` has the limits in force, including the cluster's defaults.

    `exists` is False if it has had no message and has no publisher, as when its name was mistyped.
    `oldest_at` is when its oldest kept message was committed, in seconds since 1970. `cut_messages`
    counts those that it lost for want of room, the last of them at `last_cut_at`. `held_by` names
    the durable or group that holds it and is furthest behind. The messages of a `relayed` topic are
    never stored. A leader of Tanist 0.1 reports nothing from `sources` on.
    """
    topic: str
    first_offset: int
    next_offset: int
    publishers: int
    shared: bool
    owner: str | None
    bytes: int
    retention: Retention
    exists: bool = True
    sources: LimitSources | None = None
    oldest_at: float | None = None
    cut_messages: int = 0
    last_cut_at: float | None = None
    held_by: str | None = None
    relayed: bool = False


@dataclass(frozen=True, slots=True)
class DurableStatus:
    """Describes one durable subscription. `holder` names the client that is served, `subscribers`
    counts the live ones, and `lag` counts the messages that are not acknowledged.

    `lag_time` is the age in seconds of the oldest of those that is kept, and `lost` counts those
    that are not kept. `fill` is how much of the nearest limit they fill: at 1 it begins to lose
    them or, if it has a `hold`, publishers are rejected. A leader of Tanist 0.1 reports none of
    these.
    """
    name: str
    topic: str
    holder: str | None
    subscribers: int
    lag: int
    hold: bool = False
    lag_time: float | None = None
    lost: int | None = None
    fill: float | None = None


@dataclass(frozen=True, slots=True)
class GroupStatus:
    """Describes one group. `workers` counts the live ones. Of its jobs, `waiting` counts those that
    wait for a worker or for their key, `in_progress` those that run, `retrying` those that wait for
    the end of a back-off, `dead` those that a redrive would run again, and `done` the finished.

    `oldest` is the age in seconds of the oldest job that is neither done nor dead, or 0. `fill` is
    how much of the nearest limit the messages from that job on fill: at 1, publishers are rejected.
    The rest are its settings, as Client.work takes them.
    """
    name: str
    topic: str
    workers: int
    waiting: int
    in_progress: int
    retrying: int
    dead: int
    done: int
    oldest: float
    fill: float
    order_by: str | None
    order_by_topic: bool
    attempts: int
    backoff: float
    job_timeout: float
    dead_letter: str


@dataclass(frozen=True, slots=True)
class Activity:
    """Describes one thing that a client does. `duty` is "publisher", "subscriber" or "replier", and
    `name` is that of the publisher, the durable subscription or the replier.

    For a publisher, `progress` counts the messages that have a fate, and `lag` those that wait for
    one. For a subscriber they are its next offset, and the number of messages from there on. For a
    replier they count the requests that are done, and those under way.
    """
    topic: str
    duty: str
    role: Role
    name: str
    progress: int
    lag: int


@dataclass(frozen=True, slots=True)
class ClientStatus:
    """Describes one client in a survey. `answered` says whether it answered in time, and `omitted`
    counts the activities that did not fit."""
    name: str
    host: str
    pid: int
    answered: bool
    activities: list[Activity]
    omitted: int
