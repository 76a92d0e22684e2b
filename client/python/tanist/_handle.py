"""What publishers, subscriptions and repliers have in common."""

import weakref
from typing import TYPE_CHECKING, Generic, TypeVar

from . import _native
from ._callbacks import Callback
from ._closing import Closable, Deadline
from ._records import Role

if TYPE_CHECKING:
    from ._client import Client

Native = TypeVar("Native", bound="_native.Publisher | _native.Subscription | _native.Replier")


class Handle(Closable, Generic[Native]):
    """It keeps its client open, and closes when it is collected."""

    _native: Native

    def __init__(self, client: "Client", topic: str) -> None:
        super().__init__()
        self.topic = topic
        self._client = client
        self._pump = client._pump
        self._listeners: list[weakref.finalize] = []

    @property
    def role(self) -> Role:
        """Whether it owns its topic or stands by, as last heard from the cluster."""
        return self._native.role()

    def __repr__(self) -> str:
        return f"<tanist.{type(self).__name__} {self.topic!r}>"

    def _listen(self, callback: Callback | None) -> int | None:
        token = self._pump.listen(callback)
        if token is not None:
            forget = weakref.finalize(self, self._pump.forget, token)
            forget.atexit = False
            self._listeners.append(forget)
        return token

    def _close(self, deadline: Deadline) -> bool:
        self._before_close(deadline)
        confirmed = self._native.close(0 if self._might_wait_for_itself() else deadline.left())
        self._pump.catch_up(deadline.left())
        self._after_close()
        return confirmed

    # The steps of closing, so that a client can close all its handles side by side.

    def _before_close(self, deadline: Deadline) -> None:
        pass

    def _might_wait_for_itself(self) -> bool:
        return False

    def _after_close(self) -> None:
        self._native.note_closing()
        for forget in self._listeners:
            forget()
