import subprocess
import sys
import time

import psutil

WATCHED = """
import time
from mlrl.utils import clock

clock._LOOK_SECONDS, clock._SHORTEST_SLEEP = 0.02, 0.1
began, wall, work = clock.awake_seconds(), time.perf_counter(), time.process_time()
sum(range(15_000_000))  # No other thread runs meanwhile.
work = time.process_time() - work
input("ready\\n")
counted = clock.awake_seconds() - began
print(work, counted, time.perf_counter() - wall)
"""


def test_time_asleep_is_left_out_and_a_long_call_is_not():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with psutil.Popen([sys.executable, "-c", WATCHED], **pipes) as process:
        process.stdout.readline()
        process.suspend()
        time.sleep(1.5)
        process.resume()
        work, counted, passed = map(float, process.communicate("\n")[0].split())
    assert work / 2 < counted < passed - 1
