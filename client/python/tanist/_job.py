"""One run of a job."""

from . import _native
from ._closing import Raised
from ._records import Headers, Payload


class Job(_native.JobMessage):
    """One run of a job. It is also the job's Message, with the topic and the offset that this first
    had. `attempt` says which attempt it is, from 1.

    One of `done`, `retry`, `give_up` and `hand_back` ends it, and any later one does nothing. None
    of them waits for the cluster; the worker's `on_outcome` tells what that has recorded. Any
    thread may call a job. One that is collected before it is ended has failed its attempt.

    The end of a `with job:` block ends it as the end of a handler would: it is done, or an
    exception fails the attempt. The exception goes on. Ctrl-C and the cancelling of a task hand the
    job back instead.

    Pickling a job gives its plain Message, since only this process can end it.
    """

    def __init__(self, run: _native.Run, worker: object) -> None:
        super().__init__(run)
        self.attempt = run.attempt()
        self._run = run
        self._worker = worker  # Held only to keep that open.

    @property
    def lost(self) -> bool:
        """Is True if the worker knows that it has lost this job before it was ended, such as by the
        job's timeout. The job is then not worth finishing, and ending it records nothing."""
        return self._run.is_lost()

    def publish(self, topic: str, payload: Payload, *, headers: Headers | None = None,
                key: bool = False) -> None:
        """Adds a message to the job's results. They are published if the job is recorded as done,
        in the same step, and never otherwise. The arguments are those of a Publisher's messages.

        Raises InvalidError if the job has been ended, if an earlier result was for another topic,
        or if together they are larger than one message may be.
        """
        self._run.publish(topic, payload, headers, key)

    def extend(self, time: float) -> None:
        """Lets the job run until `time` seconds from now, if that is later than its limit."""
        self._run.extend(time)

    def done(self) -> None:
        """Finishes the job, and publishes its results."""
        self._run.done()

    def ack(self) -> None:
        """Does what `done` does."""
        self._run.done()

    def retry(self, error: str | BaseException, delay: float | None = None) -> None:
        """Fails this attempt. Unless it was the last, the job runs again after `delay` seconds, or
        by default after the group's back-off. A dead letter has the first 256 bytes of `error`."""
        self._run.retry(_describe(error), delay)

    def give_up(self, error: str | BaseException) -> None:
        """Makes the job dead at once, since no later attempt could succeed."""
        self._run.give_up(_describe(error))

    def hand_back(self) -> None:
        """Returns the job to its group without using this attempt."""
        self._run.hand_back()

    def __enter__(self) -> "Job":
        return self

    def __exit__(self, kind: Raised, raised: BaseException | None, *_: object) -> None:
        if raised is None:
            self.done()
        elif isinstance(raised, (Exception, SystemExit)):
            self.retry(raised)
        else:
            self.hand_back()

    def __repr__(self) -> str:
        return f"<tanist.Job {self.topic!r} offset {self.offset}, attempt {self.attempt}>"


def _describe(error: str | BaseException) -> bytes:
    """Whatever an exception's text is, it must not keep its job from being ended."""
    if isinstance(error, BaseException):
        try:
            text = str(error)
        except Exception:
            text = ""
        error = f"{type(error).__name__}: {text}" if text else type(error).__name__
    if not isinstance(error, str):
        raise TypeError(f"error must be str or an exception, not {type(error).__name__}")
    return error.encode(errors="backslashreplace")
