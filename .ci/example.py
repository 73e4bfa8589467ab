"""Check the JSON report of the recording that `pqdcore synth` writes, read from standard input."""

import json
import platform
import sys

events = json.load(sys.stdin)["events"]
kinds = [event["kind"] for event in events]
assert kinds == ["sag", "oscillatory_transient", "swell", "harmonics", "interruption"], kinds
assert abs(events[0]["magnitude"] - 0.55) < 0.005, events[0]
print("The example is analysed rightly on", platform.machine(), "with Python", platform.python_version())
