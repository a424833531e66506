import os
import subprocess
import sys

import pytest

PROGRAM = """
import asyncio, os, signal
from truehit.sync import run_sync
run_sync(asyncio.sleep(0))
if not os.fork():
    signal.alarm(30)
    os._exit(run_sync(asyncio.sleep(0, 7)))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_sync_calls_work_in_a_forked_child():
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], text=True) == "7\n"
