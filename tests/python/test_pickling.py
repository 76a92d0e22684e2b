"""Messages, and what goes with them, can be handed to another process."""

import copy
import multiprocessing
import operator
import pickle
from concurrent.futures import ProcessPoolExecutor

import pytest

import tanist

parts_of = operator.attrgetter("topic", "publisher", "payload", "headers", "is_key", "mark",
                               "offset", "sent_at", "committed_at")


def repickled(value, protocol=None):
    return pickle.loads(pickle.dumps(value, protocol))


def test_a_pickled_message_keeps_every_part(client, topic):
    publisher = client.publisher(topic, name="caméra")
    publisher.publish(b"")
    publisher.publish(bytes(range(256)), key=True, mark=2**63 - 1,
                      headers=[("a", b"\0"), (b"\xff", ""), ("a", "again")])
    feed = client.subscribe(topic, start="oldest")
    with client.replier(f"{topic}/hub", lambda _: tanist.Reply("pong", {"k": "v"})):
        messages = [feed.next(30), feed.next(30), client.request(f"{topic}/hub", "ping")]
    for message in messages:
        for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
            twin = repickled(repickled(message, protocol))
            assert type(twin) is tanist.Message and parts_of(twin) == parts_of(message)
            assert twin.buffer == message.payload and twin.header("a") == message.header("a")


def test_a_pickle_holds_its_own_message_and_not_the_batch(client, topic):
    publisher = client.publisher(topic)
    for _ in range(1000):
        publisher.send("x" * 100)
    publisher.flush()
    assert len(pickle.dumps(client.subscribe(topic, start=500).next(30))) < 500


def test_a_pickle_that_was_kept_in_a_file_still_loads():
    kept = (b"ctanist\nMessage\n(C\x01tC\x01pC\x02hi](X\x01\0\0\0kC\x01v\x86e"
            b"\x88K\x07K\x03J\0\xca\x9a;NtR.")
    assert parts_of(pickle.loads(kept)) == ("t", "p", b"hi", [("k", b"v")], True, 7, 3, 1.0, None)


def test_a_copy_can_be_acknowledged_and_an_unpickled_message_says_that_it_cannot(client, topic):
    for payload in "ab":
        client.publisher(topic).publish(payload)
    with client.subscribe(topic, durable="d", start="oldest", manual_ack=True) as feed:
        message = feed.next(30)
        with pytest.raises(tanist.InvalidError, match="unpickled"):
            repickled(message).ack()
        copy.copy(copy.deepcopy({"kept": message})["kept"]).ack()
    with client.subscribe(topic, durable="d") as feed:
        assert feed.next(30).text == "b"


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_another_process_gets_messages_windows_and_jobs(client, topic, method):
    publisher = client.publisher(topic)
    for payload in "ab":
        publisher.publish(payload)
    window = client.subscribe_windows(topic, 2, start="oldest").next(30)
    with (client.work(topic, group=topic.replace("/", "-")) as worker, worker.next(30) as job,
          ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool):
        back = pool.submit(list, [*window, job]).result(30)
        assert list(map(parts_of, back)) == list(map(parts_of, [*window, job]))
        assert type(back[-1]) is tanist.Message


def test_records_and_errors_can_be_pickled(client, topic):
    publisher = client.publisher(topic)
    records = [publisher.publish("m"), publisher.role, client.status(), client.owners(topic),
               client.topics(), tanist.Gap(topic, 1, 2, "slow"), tanist.Rewind(topic, 2, 1),
               tanist.RingMessage(b"m", 1, 0, False), tanist.Reply("r", {"k": "v"}),
               tanist.JobReport(topic, 0, 1, tanist.JobOutcome.DONE)]
    assert repickled(records) == records == copy.deepcopy(records)
    for kind in (getattr(tanist, name) for name in tanist.__all__ if name.endswith("Error")):
        error = repickled(kind("why"))
        assert (type(error), str(error)) == (kind, "why")


def test_a_client_and_what_it_opens_cannot_be_pickled(client, topic):
    with pytest.raises(TypeError, match="cannot pickle"):
        pickle.dumps(client)
    with pytest.raises(TypeError, match="cannot pickle"):
        pickle.dumps(client.publisher(topic))
