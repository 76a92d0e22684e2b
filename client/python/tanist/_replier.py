"""Answers a topic's requests."""

from typing import TYPE_CHECKING, Any, Callable

from . import _native
from ._callbacks import Callback, Pump, check_callback, in_callback
from ._handle import Handle
from ._records import Payload, Reply

if TYPE_CHECKING:
    from ._client import Client


class Replier(Handle[_native.Replier]):
    """Made by Client.replier. It answers one request at a time, on a thread of its own, until it
    or its client is closed."""

    def __init__(self, client: "Client", topic: str,
                 handler: Callable[[_native.Message], Payload | Reply], on_role: Callback | None,
                 **options: Any) -> None:
        super().__init__(client, topic)
        check_callback(handler, "the handler")
        self._handler = handler
        self._calls = Pump(f"replier {topic}", self._pump.reporter)
        try:
            self._native = _native.Replier(
                client._native, topic, self._pump.mailbox, self._calls.mailbox,
                self._calls.listen(self._answer), on_role=self._listen(on_role), **options)
        except BaseException:
            self._calls.mailbox.close()
            raise

    def set_strength(self, strength: int) -> None:
        """Returns once the change is committed. The claim keeps its seniority."""
        self._native.set_strength(strength)

    def _answer(self, call: _native.Call) -> None:
        try:
            reply = self._handler(call.request())
            if not isinstance(reply, Reply):
                reply = Reply(reply)
            call.answer(reply.payload, reply.headers)
        except BaseException as error:
            call.fail(f"{type(error).__name__}: {error}")
            raise

    def _might_wait_for_itself(self) -> bool:
        return in_callback()  # Closing waits for the handler, which may be waiting for the caller.

    def _after_close(self) -> None:
        super()._after_close()
        self._calls.mailbox.close()
