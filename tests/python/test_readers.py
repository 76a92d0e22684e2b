"""What a reader confirms on each way out, and what it is told of the messages that it misses."""

import asyncio
import contextlib
import queue
import textwrap
import uuid

import pytest

import tanist

READER = """
import asyncio, gc, signal
client = tanist.Client()
feed = client.subscribe(TOPIC, durable="d", start="oldest")

def work(interrupt):
    for message in feed:
        if message.text == "b":
            interrupt()

def ctrl_c():
    signal.raise_signal(signal.SIGINT)
"""

WAYS_OUT = {
    "caught in the client's block": """
        with client, contextlib.suppress(KeyboardInterrupt):
            work(ctrl_c)""",
    "caught in the subscription's block": """
        with feed, contextlib.suppress(ZeroDivisionError):
            work(lambda: 1 / 0)""",
    "caught around calls of next": """
        with feed, contextlib.suppress(KeyboardInterrupt):
            while True:
                if feed.next().text == "b":
                    ctrl_c()""",
    "a signal's handler closes the client": """
        signal.signal(signal.SIGINT, lambda *_: (client.close(), sys.exit()))
        work(ctrl_c)""",
    "a signal's handler closes the subscription": """
        signal.signal(signal.SIGINT, lambda *_: (feed.close(), sys.exit()))
        work(ctrl_c)""",
    "break": """
        with feed:
            for message in feed:
                if message.text == "b":
                    break""",
    "a generator is closed": """
        texts = (message.text for message in feed)
        with feed, contextlib.closing(texts):
            next(texts), next(texts)""",
    "collected": """
        feed.next(), feed.next()
        del feed
        gc.collect()""",
    "exit": "work(sys.exit)",
    "a cancellation is caught": """
        async def main():
            async with feed:
                with contextlib.suppress(asyncio.CancelledError):
                    async for message in feed:
                        if message.text == "b":
                            asyncio.current_task().cancel()
                            await asyncio.Event().wait()
        asyncio.run(main())""",
    "a callback closes and then exits": """
        feed.close()
        opened, closed = threading.Event(), threading.Event()

        def handle(message):
            if message.text == "b":
                opened.wait()
                client.close()
                closed.set()
                sys.exit()
        client.subscribe(TOPIC, handle, durable="d")
        opened.set()
        closed.wait()""",
}


def fill(client, topic, *payloads):
    with client.publisher(topic) as publisher:
        for payload in payloads:
            publisher.publish(payload)


def lag(client, topic):
    return next(durable.lag for durable in client.durables() if durable.topic == topic)


@pytest.fixture
def expired(client, topic, wait_until):
    """A topic whose offsets 0 and 1 are gone."""
    fill(client, topic, "a", "b")
    client.set_retention(topic, age=0.001)
    wait_until(lambda: any(t.topic == topic and t.first_offset == 2 for t in client.topics()))
    client.set_retention(topic, age="default")
    return topic


@pytest.mark.parametrize("way", WAYS_OUT)
def test_an_unfinished_message_comes_again(client, topic, program, way):
    fill(client, topic, "a", "b", "c")
    code, _, stderr = program(READER + textwrap.dedent(WAYS_OUT[way])).outcome()
    assert code == 0, stderr
    assert client.subscribe(topic, durable="d").next(20).text == "b"


def test_a_loop_confirms_its_last_message_by_ack(client, topic):
    fill(client, topic, "a", "b", "c")
    with client.subscribe(topic, durable="d", start="oldest") as feed:
        for message in feed:
            if message.text == "b":
                message.ack()
                break
    assert lag(client, topic) == 1


def test_a_loop_that_fails_at_its_first_message_confirms_nothing(client, topic):
    fill(client, topic, "a")
    with client.subscribe(topic, durable="d", start="oldest") as feed:
        with contextlib.suppress(ValueError):
            for message in feed:
                int(message.text)
    assert lag(client, topic) == 1


def test_the_message_of_a_cancelled_task_goes_to_the_next(client, topic):
    async def main(feed):
        async def work():
            await feed.next_async(20)
            asyncio.current_task().cancel()
            await asyncio.Event().wait()

        await asyncio.wait([asyncio.create_task(work())])
        return [(await asyncio.wait_for(feed.next_async(), 20)).text for _ in range(2)]

    fill(client, topic, "a", "b")
    with client.subscribe(topic, durable="d", start="oldest") as feed:
        assert asyncio.run(main(feed)) == ["a", "b"]
    assert lag(client, topic) == 1


def test_so_does_that_of_one_which_used_wait_for_and_is_still_being_cancelled(client, topic):
    async def main(feed):
        has_message = asyncio.Event()

        async def work():
            await asyncio.wait_for(feed.next_async(), 20)
            has_message.set()
            await asyncio.Event().wait()

        worker = asyncio.create_task(work())
        await has_message.wait()
        worker.cancel()
        return (await feed.next_async(20)).text

    fill(client, topic, "a", "b")
    with client.subscribe(topic, durable="d", start="oldest") as feed:
        assert asyncio.run(main(feed)) == "a"


def test_a_durable_that_reads_the_latest_gets_past_an_expired_backlog(client, expired, wait_until):
    with client.subscribe(expired, durable="d", start=0, slow="latest") as feed:
        wait_until(lambda: feed.next(0) is None and lag(client, expired) == 0)


@pytest.mark.parametrize("how", ["next", "asyncio", "callback", "windows", "durable", "latest"])
def test_without_on_gap_a_warning_gives_the_range(client, expired, caplog, how):
    fill(client, expired, "c")
    if how == "asyncio":
        asyncio.run(client.subscribe(expired, start=0).next_async(20))
    elif how == "callback":
        got = queue.Queue()
        client.subscribe(expired, got.put, start=0)
        got.get(timeout=20)
    elif how == "windows":
        client.subscribe_windows(expired, 1, start=0).next(20)
    else:
        options = {"durable": {"durable": "d"}, "latest": {"slow": "latest"}}.get(how, {})
        client.subscribe(expired, start=0, **options).next(20)
    warning = f"a reader has missed offsets 0 to 1 of {expired!r}"
    assert caplog.messages == ([] if how == "latest" else [warning])


def test_without_on_deleted_a_warning_tells_of_it(client, topic, caplog):
    fill(client, topic, "a")
    feed = client.subscribe(topic)
    client.delete_topic(topic)
    fill(client, topic, "anew")
    assert feed.next(20).text == "anew"
    assert len(caplog.messages) == 1 and "was deleted" in caplog.messages[0]


@pytest.mark.parametrize("manual_ack", [False, True])
def test_a_gap_is_confirmed_once_on_gap_has_returned(client, expired, errors, wait_until,
                                                     manual_ack):
    def subscribe(on_gap):
        return client.subscribe(expired, durable="d", start=0, manual_ack=manual_ack, on_gap=on_gap)

    with pytest.raises(tanist.CallbackError, match="on_gap raised"):
        subscribe(lambda _: 1 / 0).next(20)
    assert "ZeroDivisionError" in str(errors.pop())
    gaps = []
    with subscribe(gaps.append) as feed:
        wait_until(lambda: feed.next(0) or gaps)
    assert gaps == [tanist.Gap(expired, 0, 2)]
    assert lag(client, expired) == 0


def test_ctrl_c_in_on_gap_loses_neither_the_gap_nor_the_message_after_it(client, expired):
    gaps = []

    def on_gap(gap):
        gaps.append(gap)
        if len(gaps) == 1:
            raise KeyboardInterrupt

    fill(client, expired, "c")
    feed = client.subscribe(expired, start=0, on_gap=on_gap)
    client.status()  # Its answer comes behind the deliveries.
    with pytest.raises(KeyboardInterrupt):
        feed.next(20)
    assert feed.next(20).text == "c"
    assert gaps == [tanist.Gap(expired, 0, 2)] * 2


def test_an_overrun_ring_reader_warns_at_a_bounded_rate_or_calls_on_gap(caplog):
    name, gaps = f"test-{uuid.uuid4().hex}", []
    with tanist.RingWriter(name, capacity_bytes=1 << 16) as writer:
        with tanist.RingReader(name) as plain, tanist.RingReader(name, on_gap=gaps.append) as told:
            for _ in range(15):
                for _ in range(200):
                    writer.write(bytes(1000))
                plain.next(0)
                last = told.next(0)
    tanist.remove_ring(name)
    assert len(gaps) == 15
    assert gaps[-1] == tanist.Gap(name, last.number - last.missed, last.number)
    assert len(caplog.messages) == 11 and caplog.messages[-1].startswith("and 5 more")
