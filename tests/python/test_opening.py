"""Opening many handles side by side, and the options for live feeds."""

import asyncio
import inspect
import os
import threading

import pytest

import tanist

MANY = 1000
NOWHERE = "/no-cluster-here"  # A chroot in which ZooKeeper knows of no leader.


def count(what):
    """Of this process's threads ("task") or descriptors ("fd")."""
    return len(os.listdir(f"/proc/self/{what}"))


def topics_under(topic):
    return [f"{topic}/{n}" for n in range(MANY)]


def claims_under(client, topic):
    return sum(status.publishers for status in client.topics() if status.topic.startswith(topic))


def pause_all(cluster):
    for broker in (1, 2, 3):
        cluster.run("pause", broker)


def open_blocking(client, method, *arguments, **options):
    return getattr(client, method)(*arguments, **options)


def open_pipelined(client, method, *arguments, **options):
    handle = getattr(client, method)(*arguments, wait=False, **options)
    handle.wait_until_open()
    return handle


def open_awaited(client, method, *arguments, **options):
    return asyncio.run(getattr(client, f"{method}_async")(*arguments, **options))


every_way = pytest.mark.parametrize("opened", [open_blocking, open_pipelined, open_awaited])


def test_a_relayed_topic_delivers_only_its_owner_and_stores_nothing(client, topic):
    feed = client.subscribe(topic)
    owner = client.publisher(topic, relay=True, strength=1)
    standby = client.publisher(topic, relay=True)
    assert standby.publish("spare").status == "standby"
    assert owner.publish("main") == tanist.Receipt(tanist.Status.SENT)
    assert feed.next(20).text == "main"
    with client.publisher(topic + "/stored"):
        statuses = {status.topic: status for status in client.topics()}
    assert (statuses[topic].relayed, statuses[topic].bytes) == (True, 0)
    assert not statuses[topic + "/stored"].relayed


def test_a_slow_reader_of_a_relayed_topic_is_told_of_all_that_it_missed(client, topic):
    offsets, causes = [], set()

    def on_gap(gap):
        offsets.extend(range(gap.start, gap.stop))
        causes.add(gap.cause)

    feed = client.subscribe(topic, buffer_bytes=1024, on_gap=on_gap)
    with client.publisher(topic, relay=True, lease=30) as publisher:
        assert all(publisher.publish(bytes(1 << 19)) for _ in range(48))
        while 47 not in offsets:
            message = feed.next(20)
            offsets.append(message.offset)
    assert (offsets, causes) == (list(range(48)), {"relay"})


def test_a_subscription_is_served_by_the_broker_that_it_names(client, topic, wait_until):
    def served():
        return {broker.id: broker.subscriptions for broker in client.status().brokers}

    follower = next(broker.id for broker in client.status().brokers if broker.role == "follower")
    feed = client.subscribe(topic, read_from=follower)
    wait_until(lambda: served()[follower] == 1)
    windows = [client.subscribe_windows(topic, 1, read_from="any") for _ in range(2)]
    wait_until(lambda: served() == {1: 1, 2: 1, 3: 1})
    client.publisher(topic).publish("m")
    assert [feed.next(20).text, *(window.next(20)[0].text for window in windows)] == ["m"] * 3


@pytest.mark.parametrize("given, error, words", [
    ("follower", tanist.InvalidError, '"leader", "any" or a broker\'s id, not \'follower\''),
    ("2", tanist.InvalidError, "not '2'"), (0, tanist.InvalidError, "no broker 0"),
    (-1, tanist.InvalidError, "read_from cannot be -1"),
    (1 << 32, tanist.InvalidError, "read_from cannot be"), (True, TypeError, "not bool"),
    (2.0, TypeError, "not float"), (99, tanist.RejectedError, "99")])
def test_a_bad_broker_to_read_from_is_explained(client, topic, given, error, words):
    with pytest.raises(error, match=words):
        client.subscribe(topic, read_from=given)


def test_warm_connections_can_be_turned_off(program):
    assert program("""
        def descriptors():
            return len(os.listdir("/proc/self/fd"))

        before = descriptors()
        cold = tanist.Client(warm_connections=False).publisher(TOPIC)
        with tanist.Client() as client, client.publisher(TOPIC):
            while descriptors() < before + 15 + 15 + 2 * 4:
                time.sleep(0.01)
        print(descriptors() - before)
    """).outcome() == (0, "15\n", "")


def test_openings_begin_without_the_cluster_and_rank_in_order(cluster, client, topic):
    pause_all(cluster)
    feed = client.subscribe(topic, wait=False, start="oldest")
    publishers = [client.publisher(topic, name=f"p{n}", wait=False) for n in range(100)]
    publishers[0].send("early")
    cluster.heal()
    for publisher in publishers:
        publisher.wait_until_open()
    assert [claim.publisher for claim in client.owners(topic).claims] == [
        f"p{n}" for n in range(100)]
    assert (feed.start_offset, feed.next(20).text) == (0, "early")


@every_way
def test_a_refusal_is_raised_and_not_also_reported(client, topic, opened):
    with client.publisher(topic, relay=True):
        with pytest.raises(tanist.RejectedError):
            opened(client, "publisher", topic)
        with pytest.raises(tanist.RejectedError, match="relayed"):
            opened(client, "subscribe", topic, print, durable="d")
    with pytest.raises(tanist.InvalidError):
        opened(client, "subscribe_windows", topic, 0)


@every_way
@pytest.mark.parametrize("method", ["publisher", "subscribe"])
def test_an_opening_ends_at_the_clients_timeout(cluster, topic, opened, method):
    with tanist.Client(cluster.zookeeper + NOWHERE, timeout=0.05) as client:
        with pytest.raises(tanist.UnreachableError, match="waited 50ms"):
            opened(client, method, topic)


@every_way
@pytest.mark.parametrize("method", ["publisher", "subscribe"])
def test_closing_the_client_ends_an_opening(cluster, topic, opened, method, wait_until):
    client = tanist.Client(cluster.zookeeper + NOWHERE, timeout=600)
    closer = threading.Thread(target=lambda: wait_until(lambda: client._handles) and client.close())
    closer.start()
    with pytest.raises(tanist.ClosedError):
        opened(client, method, topic)
    closer.join()


def test_a_publisher_without_acks_is_not_waited_for(cluster, topic):
    with tanist.Client(cluster.zookeeper + NOWHERE) as client:
        publisher = open_awaited(client, "publisher", topic, ack="none", linger=0)
        assert publisher.publish("m").status == "sent"


def test_the_awaitable_forms_show_the_same_arguments():
    assert inspect.iscoroutinefunction(tanist.Client.publisher_async)
    assert "relay" in inspect.signature(tanist.Client.publisher_async).parameters


def test_gathered_handles_take_neither_a_thread_nor_a_descriptor_each(client, topic):
    async def watched(calls):
        gathered = asyncio.gather(*calls)
        while not gathered.done():
            peaks.append((count("task") - threads, count("fd") - descriptors))
            await asyncio.sleep(0)
        return gathered.result()

    async def main():
        names = topics_under(topic)
        feeds = await watched(map(client.subscribe_async, names))
        reading = asyncio.gather(*(feed.next_async() for feed in feeds))
        publishers = await watched(map(client.publisher_async, names))
        assert all(await watched(each.publish_async(each.topic) for each in publishers))
        assert [message.text for message in await reading] == names
        assert all(await watched(handle.close_async() for handle in feeds + publishers))
        assert claims_under(client, topic) == 0

    threads, descriptors, peaks = count("task"), count("fd"), []
    asyncio.run(main())
    assert max(map(max, peaks)) < 100


def test_other_tasks_run_between_gathered_openings(client, topic):
    async def main():
        gathered = asyncio.gather(*map(client.subscribe_async, topics_under(topic)))
        begun = set()
        while not gathered.done():
            begun.add(len(client._handles))
            await asyncio.sleep(0)
        return begun

    assert len(asyncio.run(main())) > 10


def test_cancelled_openings_leave_no_claim(cluster, client, topic, wait_until):
    async def main():
        client.status()
        pause_all(cluster)
        tasks = [asyncio.create_task(client.publisher_async(name)) for name in topics_under(topic)]
        while len(client._handles) < MANY:
            await asyncio.sleep(0)
        for task in tasks:
            task.cancel()
        return await asyncio.gather(*tasks, return_exceptions=True), list(client._handles), tasks

    outcomes, *_still_referenced = asyncio.run(main())
    assert {type(outcome) for outcome in outcomes} == {asyncio.CancelledError}
    cluster.heal()
    with client.publisher(topic + "/last"):  # It follows all the others.
        wait_until(lambda: claims_under(client, topic) == 1)


@pytest.mark.parametrize("opened", [open_pipelined, open_awaited])
def test_a_claim_does_not_stand_by_for_one_that_was_just_collected(client, topic, opened):
    for _ in range(5):
        crowd = [client.publisher(name, wait=False) for name in topics_under(topic)[:300]]
        crowd[-1].wait_until_open()
        crowd.insert(0, opened(client, "publisher", topic))
        assert crowd[0].role == "owner"
        del crowd  # From the end, so that the release of `topic` waits behind the others.
        assert opened(client, "publisher", topic).role == "owner"


def test_closing_async_waits_for_receipts_and_works_after_the_client(client, topic):
    async def main():
        publisher, other = await asyncio.gather(*map(client.publisher_async, [topic, topic]))
        receipts = []
        publisher.send("m", receipts.append)
        assert await publisher.close_async()
        assert [receipt.offset for receipt in receipts] == [0]
        await client.close_async()
        assert await other.close_async()

    asyncio.run(main())


def test_closing_async_goes_on_after_its_timeout(cluster, client, topic, wait_until):
    publisher = client.publisher(topic, lease=30)
    pause_all(cluster)
    assert not asyncio.run(publisher.close_async(0.01))
    cluster.heal()
    wait_until(lambda: client.owners(topic).claims == [])


def test_each_publisher_hears_its_role_although_the_callbacks_were_stuck(client, topic, wait_until):
    go, roles = threading.Event(), []
    publishers = [client.publisher(topic, on_role=lambda _: go.wait())]
    try:
        for n in range(1500):
            publishers.append(client.publisher(f"{topic}/{n}", on_role=roles.append, wait=False))
            if n % 500 == 499:
                publishers[-1].wait_until_open()
    finally:
        go.set()
    wait_until(lambda: len(roles) == 1500)
