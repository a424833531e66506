"""The proxy over HTTP, beside LiteLLM's."""

from pathlib import Path

from benchmarks.servers import Server, instant_provider, truehit
from benchmarks.speed.inputs import SIZES, distinct_questions, request_of_size
from benchmarks.speed.load import Load, latency, saturate, steady
from benchmarks.speed.peers import litellm
from benchmarks.speed.table import Rows, duration, versus
from tests.support.provider import PATHS, request_for

SECONDS = 5
REPEATS = 17
STEADY_PER_SECOND, STEADY_REQUESTS = 20, 1_000


def throughput(peers: Path) -> Rows:
    questions = [request_for("chat", question) for question in distinct_questions()]

    def measure(server: Server) -> tuple[float, Load]:
        saturate(server.url, questions[:1], 1)
        hits = saturate(server.url, questions[:1], SECONDS).per_second("exact")
        return hits, saturate(server.url, questions[1:], SECONDS)

    with instant_provider() as provider:
        with litellm(peers, provider.url) as peer:
            their_hits, their_load = measure(peer)
        with truehit(provider.url) as server:
            hits, semantic = measure(server)
        with truehit(provider.url, "--exact-only") as exact_only:
            _, exact = measure(exact_only)
    their_misses = their_load.per_second("miss")
    yield "Figure", "truehit", "LiteLLM", "Ratio", "Target"
    for name, ours, theirs, target in (
        ("Exact hits a second", hits, their_hits, 40),
        (
            f"Misses a second, semantic tier on ({semantic.shed_share:.0%} shed)",
            semantic.per_second("miss"),
            their_misses,
            3,
        ),
        ("Misses a second, exact only", exact.per_second("miss"), their_misses, 15),
    ):
        yield name, f"{ours:,.0f}", f"{theirs:,.0f}", *versus(ours, theirs, at_least=target)
    ours, theirs = server.seconds_to_ready, peer.seconds_to_ready
    yield "Start to ready, models on disk", duration(ours), duration(theirs), *versus(ours, theirs, at_most=0.25)


def shedding(_: Path) -> Rows:
    questions = [request_for("chat", question) for question in distinct_questions()]
    stock, asked = questions[STEADY_REQUESTS:], questions[:STEADY_REQUESTS]
    with instant_provider() as provider, truehit(provider.url) as server:
        steady(server.url, stock[:3_000], 150)
        load = steady(server.url, asked, STEADY_PER_SECOND)
        status = Path(f"/proc/{server.pid}/status").read_text()
    peak = int(status.partition("VmHWM:")[2].split()[0]) / 1024
    yield "Figure", "truehit", "Target"
    met = "met" if load.shed_share < 0.01 else "**missed**"
    yield f"Lookups shed at {STEADY_PER_SECOND} new questions a second", f"{load.shed_share:.1%}", f"< 1%, {met}"
    yield "Peak memory of the process", f"{peak:.0f} MB", f"< 700 MB, {'met' if peak < 700 else '**missed**'}"


def first_token(peers: Path) -> Rows:
    yield "Protocol", "Request", "truehit adds", "LiteLLM adds", "Ratio", "Target"
    questions = iter(distinct_questions())
    with instant_provider() as provider, truehit(provider.url) as server, litellm(peers, provider.url) as peer:
        for protocol in PATHS:
            for name, size in SIZES.items():
                # Each request opens a new conversation. What a crowded partition adds is under "Semantic hits".
                bodies = [
                    request_of_size(protocol, size, next(questions), stream=True, system=f"Run {name} {run}")
                    for run in range(REPEATS)
                ]
                direct, ours, theirs = (
                    latency(each.url, protocol, bodies, first_byte=True) for each in (provider, server, peer)
                )
                ours, theirs = ours - direct, theirs - direct
                ratio, target = versus(ours, theirs, at_most=0.2)
                yield protocol, name, duration(ours), duration(theirs), ratio, target if name == "500 KB" else ""


def exact_hits(peers: Path) -> Rows:
    yield "Protocol", "Request", "JSON", "LiteLLM", "Stream", "LiteLLM"
    question = distinct_questions()[0]
    with instant_provider() as provider, truehit(provider.url) as server, litellm(peers, provider.url) as peer:
        for protocol in PATHS:
            for name, size in {**SIZES, "5 MB": 5_000_000}.items():
                repeats = REPEATS if size < 1e6 else 5
                forms = [
                    [request_of_size(protocol, size, question, stream=stream)] * repeats for stream in (False, True)
                ]
                times = (latency(each.url, protocol, bodies) for bodies in forms for each in (server, peer))
                yield protocol, name, *map(duration, times)
