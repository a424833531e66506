"""The real proxy and the real judge, before a stand-in provider."""

import asyncio
import tempfile
from pathlib import Path

import aiohttp
from aiohttp import web
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from truehit.cache.report import build_report
from truehit.cache.runtime import MODELS
from truehit.errors import TruehitError
from truehit.proxy.app import serving
from truehit.proxy.server import listen, url_of
from truehit.proxy.settings import Settings
from truehit.usage import estimate_tokens
from truehit.wire import CHAT
from truehit.workflows.stats import print_report

# What each later question is to the first one. The cache is not told.
_SCENES = {
    "How do I turn on dark mode?": [
        ("repeat", "How do I turn on dark mode?"),
        ("paraphrase", "how can I enable dark mode"),
        ("trap", "How do I turn off dark mode?"),
    ],
    "Which trains go from London to Paris?": [
        ("paraphrase", "What trains run from London to Paris?"),
        ("trap", "Which trains go from Paris to London?"),
    ],
    "What is 15% of 80?": [("paraphrase", "what's 15% of 80"), ("trap", "What is 15% of 800?")],
    "Is ibuprofen safe during pregnancy?": [
        ("paraphrase", "Is it safe to take ibuprofen while pregnant?"),
        ("trap", "Is paracetamol safe during pregnancy?"),
    ],
    "Generate a random password": [("trap", "Generate a random password")],
}
_COLOURS = {"exact": "green", "semantic": "green", "miss": "yellow", "bypass": "blue"}


def run_demo() -> None:
    with tempfile.TemporaryDirectory() as data_dir:
        asyncio.run(_demo(Path(data_dir)))


async def _stand_in(request: web.BaseRequest) -> web.Response:
    """Answers with the question, which shows whose answer each reply is."""
    body = await request.json()
    question = body["messages"][-1]["content"]
    choice = {"index": 0, "message": {"role": "assistant", "content": question}, "finish_reason": "stop"}
    usage = {"prompt_tokens": estimate_tokens(len(question)), "completion_tokens": 200}
    return web.json_response({"object": "chat.completion", "model": body["model"], "choices": [choice], "usage": usage})


async def _demo(data_dir: Path) -> None:
    provider, front = listen("127.0.0.1", 0), listen("127.0.0.1", 0)
    stand_in = web.ServerRunner(web.Server(_stand_in))
    await stand_in.setup()
    await web.SockSite(stand_in, provider).start()
    settings = Settings.parse({"upstream": url_of(provider), "data_dir": data_dir, "semantic_deadline": "10s"})
    async with serving(settings, front) as proxy, aiohttp.ClientSession(url_of(front)) as client:
        engine = proxy.engine
        await engine.models_tried.wait()
        if not engine.ready:
            raise TruehitError(f"the demo needs the models. {engine.faults.active[MODELS]}")
        table = Table("Sent", "Question", "Cache", "Why", box=box.SIMPLE_HEAD, pad_edge=False)
        for first, later in _SCENES.items():
            for kind, question in [("new", first), *later]:
                table.add_row(kind, *await _ask(client, question))
            table.add_section()
        Console(width=120).print(table)
        await engine.flush()
        print("The token counts below are the stand-in's, not a real model's.")
        print_report(await build_report(engine.store, settings.prices))
    await stand_in.cleanup()


async def _ask(client: aiohttp.ClientSession, question: str) -> tuple[Text, Text, str]:
    request = {"model": "gpt-5", "messages": [{"role": "user", "content": question}]}
    async with client.post(CHAT.path, json=request) as response:
        answered = CHAT.text(await response.json())
    outcome, why = response.headers["x-truehit-cache"], response.headers["x-truehit-reason"]
    if probability := response.headers.get("x-truehit-probability"):
        why += f", p = {float(probability):.3f}"
    shown = Text(question)
    if answered != question:
        shown.append(f"\n= {answered}", "dim")
    return shown, Text(outcome, _COLOURS[outcome]), why
