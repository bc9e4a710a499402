import itertools
import signal
import statistics
import time
from contextlib import suppress

import psutil

from tests.harness import Bank, Server
from tests.postgres.rig import is_gone, postmaster_of
from tests.soak.rig import scaled

STARTS = scaled(30, least=5)
# After a kill the database runs on, until the next server adopts it and stops it.
STOPS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGKILL, signal.SIGTERM)


def processes_in(home):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if str(home) in " ".join([process.cwd(), *process.cmdline()]) and not is_gone(process):
                found.append(process)
    return found


async def test_starting_and_stopping_30_times_leaves_no_process(tmp_path, http):
    server, seen, seconds = Server(tmp_path), set(), []
    for number, stop in zip(range(STARTS), itertools.cycle(STOPS), strict=False):
        started = time.monotonic()
        server.start()
        seconds.append(time.monotonic() - started)
        try:
            bank = Bank(server, "work", http)
            await bank.retain(f"Parcel {number} left the depot.")
            assert len(await bank.memories()) == number + 1
            for parent in (psutil.Process(server.process.pid), postmaster_of(tmp_path / "data")):
                seen |= {parent, *parent.children(recursive=True)}
        finally:
            server.process.send_signal(stop if number < STARTS - 1 else signal.SIGTERM)
            status = server.process.wait(60)
        if status != -signal.SIGKILL:
            assert status == 0
            assert [process for process in seen if not is_gone(process)] == processes_in(tmp_path) == []
    print(f"\n{STARTS} starts and stops; the median start took {statistics.median(seconds):.1f} s")
    assert "Traceback" not in server.log.read_text()
