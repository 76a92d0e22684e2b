"""QoS 1 and 2 exchanges that are cut at each of their steps.

Each is a generator that runs as far as its cut, and yields. The test then breaks the connections,
and sends in the `connect` with which the clients go on.
"""

import contextlib
import functools


def incoming(qos, last_step, connect, topic):
    """From a client. After a step that is only "handled", it acts as if the answer was lost."""
    writer = connect(persistent=True)
    reader = connect(persistent=True).subscribe(topic, 2)
    reader.disconnect()
    first_answer = "PUBACK" if qos == 1 else "PUBREC"
    if last_step != "nothing":
        writer.start_publish(topic, "m", qos, id=5)
    if last_step not in ("nothing", "publish sent"):
        writer.answer(first_answer, 5)
    if last_step in ("release sent", "release handled", "completed"):
        writer.ack("PUBREL", 5)
    if last_step in ("release handled", "completed"):
        writer.answer("PUBCOMP", 5)

    connect = yield
    writer = connect(writer.id, persistent=True)
    assert writer.connack.session_present
    if last_step in ("nothing", "publish sent", "publish handled"):
        writer.publish(topic, "m", qos, id=5, dup=True)
    elif qos == 2 and last_step != "completed":
        writer.release(5)
    writer.publish(topic, "next", qos, id=5)
    may_repeat = qos == 1 and last_step in ("publish sent", "publish handled")
    received = connect(reader.id, persistent=True).drain_texts(topic)
    assert received == ["m", "next"] or (may_repeat and received == ["m", "m", "next"])


def outgoing(qos, last_step, connect, topic):
    """To a client, which has a second message behind the first."""
    reader, writer = connect(persistent=True).subscribe(topic, 2), connect()
    if last_step == "absent":
        reader.disconnect()
    writer.publish(topic, "m", qos)
    writer.publish(topic, "next", qos)
    sent = [] if last_step == "absent" else [reader.expect("PUBLISH") for _ in range(2)]
    if last_step not in ("absent", "publish received"):
        reader.ack("PUBACK" if qos == 1 else "PUBREC", sent[0].id)
    if last_step in ("release received", "completion sent"):
        reader.answer("PUBREL", sent[0].id)
    if last_step == "completion sent":
        reader.ack("PUBCOMP", sent[0].id)

    connect = yield
    reader = connect(reader.id, persistent=True)
    assert reader.connack.session_present
    again = [reader.next()]
    while again[-1].payload != b"next":
        again.append(reader.next())
    assert [packet.kind for packet in again[:-1]] in {
        "absent": [["PUBLISH"]],
        "publish received": [["PUBLISH"]],
        "answer sent": [["PUBLISH"], [] if qos == 1 else ["PUBREL"]],
        "release received": [["PUBREL"]],
        "completion sent": [["PUBREL"], []]}[last_step]
    assert [packet.id for packet in again] == [each.id for each in sent[-len(again):] or again]
    for packet, text in zip(again, ["m", "next"][-len(again):]):
        if packet.kind == "PUBREL":
            reader.ack("PUBCOMP", packet.id)
        else:
            assert (packet.text, packet.qos, packet.dup) == (text, qos, bool(sent))
            reader.acknowledge(packet)
    assert reader.drain(topic) == [] and reader.early == []


PUBLISHING = ["nothing", "publish sent", "publish handled", "answered"]
RELEASING = ["release sent", "release handled", "completed"]
RECEIVING = ["absent", "publish received", "answer sent"]
COMPLETING = ["release received", "completion sent"]

EXCHANGES = {
    f"{exchange.__name__}-qos{qos}-{step.replace(' ', '_')}": functools.partial(exchange, qos, step)
    for exchange, qos, steps in [(incoming, 1, PUBLISHING), (incoming, 2, PUBLISHING + RELEASING),
                                 (outgoing, 1, RECEIVING), (outgoing, 2, RECEIVING + COMPLETING)]
    for step in steps}


def finish(exchange, connect):
    with contextlib.suppress(StopIteration):
        exchange.send(connect)
