"""Under asyncio, nothing blocks the event loop."""

import asyncio

import pytest

import tanist


def test_awaited_messages_keep_their_order_through_a_failover(cluster, topic):
    async def main():
        async with tanist.Client(cluster.zookeeper) as client:
            feed = client.subscribe(topic)
            publisher = client.publisher(topic, max_unanswered_bytes=1000)
            sending = asyncio.gather(*(publisher.publish_async(f"{n:100}") for n in range(500)))
            got = []
            async for message in feed:
                got.append(int(message.text))
                if len(got) == 100:
                    cluster.kill_leader()
                if len(got) == 500:
                    feed.close()
            return got, [receipt.offset for receipt in await sending]

    assert asyncio.run(main()) == (list(range(500)), list(range(500)))


def test_other_tasks_run_while_the_cluster_does_not_answer(cluster, client, topic):
    async def main():
        feed = client.subscribe(topic)
        publisher = client.publisher(topic, max_unanswered_bytes=1)
        for broker in (1, 2, 3):
            cluster.run("pause", broker)
        waiting = asyncio.gather(publisher.publish_async("a"), publisher.publish_async("b"),
                                 feed.next_async())
        assert await asyncio.wait([waiting], timeout=0.05) == (set(), {waiting})
        cluster.heal()
        first, second, message = await waiting
        assert (first.offset, second.offset, message.text) == (0, 1, "a")

    asyncio.run(main())


def test_a_cancelled_wait_loses_no_message(client, topic):
    async def main():
        feed = client.subscribe(topic)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(feed.next_async(), 0.01)
        assert await feed.next_async(0.01) is None
        await client.publisher(topic).publish_async("m")
        assert (await feed.next_async(20)).text == "m"

    asyncio.run(main())


def test_a_task_that_is_cancelled_at_work_has_not_acknowledged(client, topic):
    async def main():
        async with client.subscribe(topic, durable="d", start="oldest") as feed:
            async def work():
                async for _ in feed:
                    asyncio.current_task().cancel()
                    await asyncio.Event().wait()

            await asyncio.wait([asyncio.create_task(work())])

    client.publisher(topic).publish("m")
    asyncio.run(main())
    assert client.subscribe(topic, durable="d").next(20).text == "m"


def test_a_publisher_serves_one_event_loop_after_another(client, topic):
    publisher = client.publisher(topic, max_unanswered_bytes=1)

    async def main():
        return all(await asyncio.gather(*map(publisher.publish_async, "abcde")))

    assert asyncio.run(main()) and asyncio.run(main())


def test_closing_the_client_ends_async_for(client, topic):
    async def main():
        feed = client.subscribe(topic)
        asyncio.get_running_loop().call_soon(client.close)
        assert [message async for message in feed] == []

    asyncio.run(main())


def test_a_request_is_awaitable(client, topic):
    with client.replier(topic, lambda request: request.payload[::-1]):
        assert asyncio.run(client.request_async(topic, "abc")).text == "cba"
    with pytest.raises(tanist.RejectedError):
        asyncio.run(client.request_async(topic, "abc"))


def test_a_coroutine_is_refused_as_a_callback(client, topic):
    with pytest.raises(TypeError, match="async for"):
        client.subscribe(topic, asyncio.sleep)
