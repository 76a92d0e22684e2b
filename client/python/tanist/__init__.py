"""The client of Tanist, a replicated publish/subscribe broker for feeds that must not stop.

    with tanist.Client("127.0.0.1:2181") as client:
        receipt = client.publisher("sports", strength=10).publish(b"Lakers")
        for message in client.subscribe("sports", last=5):
            print(message.offset, message.payload)
"""

from ._backup import BackupProgress, BackupStatus, verify_backup
from ._client import Client
from ._errors import (BusyError, CallbackError, ClosedError, Error, FailedError, ForbiddenError,
                      ForkError, InvalidError, LaggingError, RejectedError, UnreachableError)
from ._job import Job
from ._native import Message
from ._native import version as __version__  # noqa: F401
from ._publisher import Publisher
from ._records import (Activity, BrokerStatus, ClaimStatus, ClientStatus, ClusterStatus,
                       ClusterWarning, ConnectionChange, DurableStatus, Gap, GroupStatus,
                       JobOutcome, JobReport, LimitSources, OwnerChange, Ownership,
                       PatternRetention, Receipt, Reply, Retention, Rewind, RingContents,
                       RingMessage, RingStatus, Role, RoleChange, Shortfall, Status, TopicStatus)
from ._replier import Replier
from ._ring import RingReader, RingWriter, list_rings, remove_ring
from ._subscription import Subscription
from ._worker import Worker

__all__ = [
    "Activity", "BackupProgress", "BackupStatus", "BrokerStatus", "BusyError", "CallbackError",
    "ClaimStatus", "Client", "ClientStatus", "ClosedError", "ClusterStatus", "ClusterWarning",
    "ConnectionChange", "DurableStatus", "Error", "FailedError", "ForbiddenError", "ForkError",
    "Gap", "GroupStatus", "InvalidError", "Job", "JobOutcome", "JobReport", "LaggingError",
    "LimitSources", "Message", "OwnerChange", "Ownership", "PatternRetention", "Publisher",
    "Receipt", "RejectedError", "Replier", "Reply", "Retention", "Rewind", "RingContents",
    "RingMessage", "RingReader", "RingStatus", "RingWriter", "Role", "RoleChange", "Shortfall",
    "Status", "Subscription", "TopicStatus", "UnreachableError", "Worker", "list_rings",
    "remove_ring", "verify_backup"]

for _name in __all__:
    globals()[_name].__module__ = __name__  # So that tracebacks and help() give the public names.
