"""One model at one address: its connection, its limits, and the order in which prompts go to it."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

import msgspec

from truehit.errors import InputError
from truehit.verifier.backends import chat, failures, gemini, providers, transports
from truehit.verifier.backends.exchange import Prompt, Reply
from truehit.verifier.errors import ContextLimitError, MissingAPIKeyError, NoLogprobsError, VerifierError
from truehit.verifier.prefixes import RULES, PrefixRules, PrefixWarmer, rules_for
from truehit.verifier.tokens import USAGE, Bill

log = logging.getLogger(__name__)
T = TypeVar("T")
SMALLEST_CONTEXT = 1024


@dataclass
class Caller:
    """What the requests of one call share."""

    bill: Bill = field(default_factory=Bill)
    failure: VerifierError | None = None
    """Once this is set, no further request goes out."""


class Backend:
    """Pass one as `client=` to share its connection, concurrency limit and knowledge of warm prefixes between calls.

    Backend()                                      # from the environment or .env
    Backend("deepseek")
    Backend("vllm", model="Qwen/Qwen3.5-9B", base_url="http://localhost:8000/v1")
    Backend(client=openai.OpenAI(...), model="gpt-5.6")
    """

    def __init__(
        self,
        name: str | None = None,
        *,
        model: str | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        client: Any = None,
        max_workers: int | None = None,
        max_retries: int = 4,
        or_default: bool = False,
    ) -> None:
        """With `or_default`, Gemini's default model gives way to the model of whichever backend is set up."""
        if max_workers is not None and max_workers < 1:
            raise InputError(f"max_workers must be at least 1, not {max_workers}.")
        self._environment = providers.read_environment()
        self._named = name is not None
        self._client, self._max_workers, self._max_retries = client, max_workers, max_retries
        model = model or self._environment.get("VERIFIER_MODEL", "")
        self._preferred = ""
        may_give_way = or_default and not name and model == providers.GEMINI.default_model
        if may_give_way and (client is not None or providers.stands_in_for_gemini(self._environment)):
            self._preferred, model = model, ""
        if client is None:
            provider, self.base_url, self._key = providers.locate(name, model, base_url, self._environment, api_key)
        elif hasattr(client, "chat") and hasattr(client, "with_options"):
            self.base_url = str(client.base_url).rstrip("/")
            provider = providers.provider_named(name) if name else providers.recognise(self.base_url, model)
        elif hasattr(getattr(client, "models", None), "generate_content"):
            provider, self.base_url = providers.GEMINI, ""
        else:
            raise InputError(f"client must be a Backend or an openai or google-genai client, not {type(client)}.")
        if not (model or provider.default_model or provider is providers.COMPATIBLE):
            raise InputError(f"Name a model for the {provider.name} backend: pass one or set VERIFIER_MODEL.")
        self.model = model or provider.default_model
        """Empty until the first `async with`, if the server has to be asked."""
        self.provider = providers.tuned(provider, self._environment)
        self._refused: set[str] = set()
        self._paused_until = 0.0
        self._loop: asyncio.AbstractEventLoop | None = None
        self._users = 0

    @property
    def rules(self) -> PrefixRules:
        if self.provider.name in ("deepseek", "gemini"):
            return RULES[self.provider.name]
        return RULES["blocks"] if self.provider.name == "compatible" else rules_for(self.base_url, self.model)

    @property
    def max_workers(self) -> int:
        return self._max_workers or self.provider.max_workers

    @property
    def identity(self) -> tuple[Any, ...]:
        """All that shapes a reply, other than the prompt."""
        provider = self.provider
        return self.model, provider.name, provider.top_logprobs, provider.max_tokens, provider.options

    def __repr__(self) -> str:
        return f"Backend({self.provider.name!r}, model={self.model!r})"

    async def __aenter__(self) -> Self:
        """Connect. Entries may overlap, and the connection closes when the last one leaves."""
        if (loop := asyncio.get_running_loop()) is not self._loop:
            if self._users:
                raise InputError("This Backend is in use on another event loop. Give each loop its own.")
            self._loop, self._slots = loop, asyncio.Semaphore(self.max_workers)
            self._warmer = PrefixWarmer(max_wait=transports.TIMEOUT_SECONDS)
        self._users += 1
        try:
            if self._users == 1:
                self._connection = AsyncExitStack()
                self._send = await self._connection.enter_async_context(self._transport())
            if not self.model:
                await self._ask_for_model()
            if self._preferred not in ("", self.model):
                log.warning("%s is not set up here, so the verifier uses %s.", self._preferred, self._who)
                self._preferred = ""
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self._users -= 1
        if not self._users:
            await self._connection.aclose()

    async def complete(self, prompt: Prompt, caller: Caller) -> Reply:
        """Send the prompt once its prefix is warm and a slot is free."""
        if self._client is None and not self._key and self.base_url == self.provider.base_url:
            raise MissingAPIKeyError(f"Set {self.provider.key_variable} in the environment or in .env.")
        protocol = gemini if self.provider.name == "gemini" else chat
        scope = prompt.cache_key if self.provider.takes_cache_key else None
        segments = [prompt.system, *(part.content for part in prompt.parts)]
        async with self._warmer.turn(segments, self.rules, scope) as turn, self._slots:
            needed, optional = protocol.request(prompt, self.model, self.provider, self.rules)
            reply = await self._exchange(protocol.path(self.model), needed, optional, protocol.reply, caller)
            turn.warmed()
        caller.bill.charge(reply.usage, self.model)
        USAGE.record(reply.usage)
        self._check(prompt, reply)
        return reply

    async def _exchange(
        self, path: str, needed: dict | None, optional: dict, read: Callable[[bytes], T], caller: Caller
    ) -> T:
        failed = 0
        while True:
            while (pause := self._paused_until - monotonic()) > 0:
                await asyncio.sleep(pause)
            if caller.failure:
                raise VerifierError("Not sent, because another request failed.")
            extras = {name: value for name, value in optional.items() if name not in self._refused}
            try:
                response = await self._send(path, needed and self._merge(needed, extras))
            except ConnectionError as error:
                if failed >= self._max_retries:
                    raise VerifierError(f"{self._who} could not be reached: {error}") from error
            else:
                if response.status == 200:
                    try:
                        return read(response.body)
                    except msgspec.DecodeError:
                        pass  # Gateways send errors with status 200. The body goes into the message below.
                if refused := failures.refused_fields(response, extras):
                    self._refused |= refused
                    continue
                if failed >= self._max_retries or not failures.is_passing(response):
                    raise failures.explain(response, self._who)
                if (asked := failures.asked_pause(response)) is not None:
                    # The limit is the account's, so every request waits.
                    self._paused_until = max(self._paused_until, monotonic() + asked)
                    failed += 1
                    continue
            await asyncio.sleep(failures.backoff(failed))
            failed += 1

    def _merge(self, needed: dict, extras: dict) -> dict:
        if self.provider.name == "gemini":
            return {**needed, "generationConfig": needed["generationConfig"] | extras}
        return needed | extras

    def _check(self, prompt: Prompt, reply: Reply) -> None:
        if prompt.needs_logprobs and reply.text.strip() and not reply.pieces:
            raise NoLogprobsError(
                f"{self._who} sent no logprobs. The verifier needs a model and server that give them."
            )
        texts = [part.content for part in prompt.parts if not part.media_type]
        read = reply.usage.input_tokens or 0
        # Ollama drops what doesn't fit and answers anyway. No tokenizer gets by on a token for every two words.
        suspect = SMALLEST_CONTEXT <= read < sum(map(len, texts)) / 8
        if suspect and (words := sum(len(text.split()) for text in texts)) > 2 * read:
            raise ContextLimitError(
                f"{self._who} read {read:,} tokens of a prompt of {words:,} words. Give it a larger context."
            )

    async def _ask_for_model(self) -> None:
        try:
            listed = await self._exchange("models", None, {}, _read_models, Caller())
        except VerifierError as error:
            if not self._preferred:
                raise VerifierError(f"No model was named, and asking the server for its own failed. {error}") from error
            listed = [self._preferred]
        if self._preferred in listed:
            listed = [self._preferred]
        if len(listed) != 1:
            raise InputError(
                f"{self._who} lists {len(listed)} models ({', '.join(listed[:5])}). "
                "Name one: pass a model or set VERIFIER_MODEL."
            )
        self.model = listed[0]
        if not self._named:
            self.provider = providers.tuned(providers.recognise(self.base_url, self.model), self._environment)

    def _transport(self) -> AbstractAsyncContextManager[transports.Send]:
        is_gemini = self.provider.name == "gemini"
        if self._client is None:
            header, value = ("x-goog-api-key", self._key) if is_gemini else ("authorization", f"Bearer {self._key}")
            return transports.over_http(self.base_url, {header: str(value)} if self._key else {})
        if is_gemini:
            return transports.over_genai_client(self._client, self.model, self.max_workers)
        return transports.over_openai_client(self._client, self.max_workers)

    @property
    def _who(self) -> str:
        host = urlsplit(self.base_url).netloc.rpartition("@")[2]
        return f"{self.model or 'The server'} at {host}" if host else self.model


def _read_models(body: bytes) -> list[str]:
    return [model.id for model in msgspec.json.decode(body, type=_Models).data]


class _Model(msgspec.Struct):
    id: str


class _Models(msgspec.Struct):
    data: list[_Model]
