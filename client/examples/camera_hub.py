"""Several cameras, a hub that gets every frame, and a slow viewer that gets only fresh ones.

    PYTHONPATH=build/python /usr/bin/python3 client/examples/camera_hub.py [ZOOKEEPER]

Each part has a client of its own, and could as well be a program on another machine. Kill the
leading broker meanwhile, and the hub still gets every frame.
"""

import argparse
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import tanist

WIDTH, HEIGHT = 320, 240


def draw(number: int) -> bytes:
    """A grey frame with a bar that moves. A NumPy image would be published in the same way."""
    row = bytearray(WIDTH)
    row[number % WIDTH] = 255
    return bytes(row) * HEIGHT


def camera(zookeeper: str | None, name: str, frames: int) -> None:
    with tanist.Client(zookeeper) as client:
        publisher = client.publisher(f"camera/{name}", name=name)
        for number in range(frames):
            publisher.send(draw(number), headers={"shape": f"{HEIGHT},{WIDTH}"})
            time.sleep(1 / 30)


def hub(feed: tanist.Subscription[tanist.Message], frames: int) -> Counter[str]:
    seen: Counter[str] = Counter()
    while seen.total() < frames and (frame := feed.next(timeout=10)):
        seen[frame.publisher] += 1
    return seen


def view(frame: tanist.Message) -> None:
    bar = bytes(frame.buffer[:WIDTH]).index(255)  # `buffer` copies nothing.
    age = time.time() - frame.sent_at
    print(f"viewer: {frame.publisher} has its bar at {bar}, {age:.2f} s ago")
    time.sleep(1 / 5)


def main() -> None:
    parser = argparse.ArgumentParser(description="Cameras, a hub and a slow viewer.")
    parser.add_argument("zookeeper", nargs="?")
    parser.add_argument("--frames", type=int, default=90, help="from each camera, at 30 a second")
    options = parser.parse_args()
    names = ["door", "yard", "garage"]
    skipped: list[int] = []

    with (tanist.Client(options.zookeeper) as hub_client,
          tanist.Client(options.zookeeper) as viewer_client, ThreadPoolExecutor() as pool):
        feed = hub_client.subscribe("camera/+")
        viewer_client.subscribe("camera/door", view, slow="latest",
                                on_gap=lambda gap: skipped.append(gap.stop - gap.start))
        cameras = [pool.submit(camera, options.zookeeper, name, options.frames) for name in names]
        seen = hub(feed, options.frames * len(names))
        for running in cameras:
            running.result()

    for name in names:
        print(f"hub: {seen[name]} of {options.frames} frames from {name}")
    print(f"viewer: skipped {sum(skipped)} frames")


if __name__ == "__main__":
    main()
