"""Run the benchmarks over HTTP: `make bench`. docs/benchmarks.md describes each."""

import argparse
import asyncio
import inspect
import sys
from contextlib import ExitStack
from pathlib import Path

from bench import beliefs, footprint, hooks, interfaces, peer, quality, scale, speed, timelines, writes
from bench.report import Report
from bench.target import Target, WritesFailed, own_server

# Each suite, with the options that it cannot run without. `store` is set unless --url is given.
SUITES = {
    "locomo": (quality.locomo, "locomo"),
    "lanes": (quality.lanes, "locomo", "is_keepwell"),
    "observations": (quality.observations, "locomo"),
    "notes": (quality.notes,),
    "beam": (quality.beam, "beam"),
    "longmemeval": (quality.longmemeval, "longmemeval"),
    "beliefs": (beliefs.beliefs, "is_keepwell"),
    "timelines": (timelines.timelines, "is_keepwell"),
    "hooks": (hooks.hooks, "is_keepwell"),
    "hook-times": (hooks.hook_times, "is_keepwell"),
    "mixed": (timelines.mixed, "store"),
    "updates": (timelines.updates, "updates", "is_keepwell"),
    "peer": (peer.peer, "locomo", "peer"),
    "latency": (speed.latency, "store"),
    "retain": (writes.retain, "store"),
    "brief": (writes.brief, "store"),
    "bulk": (writes.bulk, "store"),
    "large": (writes.large, "is_keepwell"),
    "settle": (writes.settle, "beam", "is_keepwell"),
    "interfaces": (interfaces.interfaces, "store"),
    "scale": (scale.scale, "store"),
    "banks": (scale.many_banks, "store"),
    "footprint": (footprint.footprint, "store"),
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; default: all"
    )
    parser.add_argument("--locomo", type=Path, help="a file in the format of locomo10.json")
    parser.add_argument(
        "--updates", type=Path, help="LongMemEval's knowledge updates, with their evidence turns"
    )
    parser.add_argument("--timelines", type=Path, help="a folder of timelines; default: those set aside")
    parser.add_argument("--beam", type=Path, help="BEAM's chats, as retain items with their questions")
    parser.add_argument("--longmemeval", type=Path, help="a LongMemEval file")
    parser.add_argument(
        "--url", help="measure this running Keepwell or Hindsight, instead of starting a server"
    )
    parser.add_argument("--peer", help="the URL of a Hindsight to compare with")
    parser.add_argument(
        "--home", type=Path, help="keep the server's banks here, so that the next run need not load them"
    )
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 10_000, 100_000])
    parser.add_argument("--pairs", nargs="+", choices=beliefs.SETS, help="only these sets of belief pairs")
    parser.add_argument("--out", type=Path, default=Path("bench-results"))
    options = parser.parse_args()
    if unknown := set(options.suites) - SUITES.keys():
        parser.error(f"there is no suite {unknown.pop()!r}")
    report = Report(options.out)
    with ExitStack() as stack:
        server = None if options.url else stack.enter_context(own_server(options.home))
        target = Target(options.url or server.url)
        options.store, options.is_keepwell = server and server.store, target.is_keepwell
        options.played, options.at_end = {}, stack.callback
        for name in options.suites or SUITES:
            suite, *needs = SUITES[name]
            if missing := [need for need in needs if not getattr(options, need)]:
                why = f"needs --{missing[0]}" if missing[0] in SUITES else "does not apply to this --url"
                print(f"\n{name}: skipped, as it {why}")
                continue
            try:
                if inspect.iscoroutine(running := suite(target, report, options)):
                    asyncio.run(running)
            except WritesFailed as error:
                report.unknown(name, str(error))
    print(f"\nRaw results: {report.path}")
    return 0 if report.complete else 1


sys.exit(main())
