"""A stream fed by a simulated acquisition card: python examples/acquisition.py"""

import queue
import threading
from datetime import datetime

import pqdcore
from pqdcore.synth import Disturbance

FS = 6400
BUFFER = 512  # samples a channel
LOST = 30  # the buffer that the card drops


def card(buffers: queue.Queue) -> None:
    """Hand over numbered buffers of synthetic voltage, then None."""
    events = [Disturbance("sag", 0.8, 0.6, 0.55, "AB"), Disturbance("oscillatory_transient", 3.1, 0.01, 0.5)]
    volts = pqdcore.synth.recording(events, duration=4, fs=FS).samples
    for number in range(volts.shape[1] // BUFFER):
        if number != LOST:
            buffers.put((number, volts[:, number * BUFFER : (number + 1) * BUFFER]))
    buffers.put(None)


def announce(events: list[pqdcore.Event]) -> None:
    for event in events:
        milliseconds = 1000 * event.duration
        print(f"{event.time:%X}  {event.kind}: {event.magnitude:.2f} pu for {milliseconds:.0f} ms")


def main() -> None:
    buffers: queue.Queue = queue.Queue(maxsize=8)
    threading.Thread(target=card, args=[buffers], daemon=True).start()
    stream = pqdcore.Stream(FS, 50, 230, channels=["L1", "L2", "L3"], start_time=datetime.now())
    expected, alarm = 0, False
    for number, samples in iter(buffers.get, None):
        if number != expected:
            print(f"lost {number - expected} buffer(s)")
            announce(stream.gap((number - expected) * BUFFER / FS))
        expected = number + 1
        announce(stream.push(samples))
        sagging = any(event.kind == "sag" for event in stream.open_events)
        if sagging and not alarm:
            print("alarm: a sag is in progress")
        alarm = sagging
    announce(stream.flush())


if __name__ == "__main__":
    main()
