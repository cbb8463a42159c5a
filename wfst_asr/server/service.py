"""What all connections share: the recogniser, worker threads, deadlines and the order to stop."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from wfst_asr.api.recognizer import Recognizer
from wfst_asr.core.parallel import count_jobs
from wfst_asr.server.grammars import Grammars
from wfst_asr.server.limits import Limits, Refusal

Value = TypeVar("Value")
_NOTICE = 0.5  # seconds that a client between utterances gets, for audio already on its way


class Stopping(Refusal):
    """The server is shutting down, and can wait no longer for this client."""

    def __init__(self) -> None:
        super().__init__(503, "the server is shutting down", "connect again later")


class Service:
    """Only the event loop's thread uses it."""

    def __init__(
        self, recognizer: Recognizer, limits: Limits, sample_rate: int | None, wake: list[str]
    ) -> None:
        self.limits, self.sample_rate, self.wake = limits, sample_rate, wake
        self.grammars = Grammars(recognizer, limits)
        # Separate threads, so that long files cannot hold up live streams.
        self._live, self._whole = (ThreadPoolExecutor(max(2, count_jobs(None))) for _ in range(2))
        self._waits: dict[asyncio.Timeout, bool] = {}
        self._stopped_at, self._clients = math.inf, 0

    @property
    def recognizer(self) -> Recognizer:
        """The server's own, which is replaced when its lists change."""
        return self.grammars.own

    @property
    def stopping(self) -> bool:
        return self._stopped_at < math.inf

    @contextmanager
    def client(self) -> Iterator[None]:
        """Keep the server from exiting during the block."""
        if self.stopping:
            raise Stopping
        self._clients += 1
        try:
            yield
        finally:
            self._clients -= 1

    async def live(self, work: Callable[..., Value], *args: Any) -> Value:
        """Do a little decoding off the event loop."""
        return await asyncio.get_running_loop().run_in_executor(self._live, work, *args)

    async def whole(self, work: Callable[..., Value], *args: Any) -> Value:
        """Decode a whole recording off the event loop."""
        return await asyncio.get_running_loop().run_in_executor(self._whole, work, *args)

    async def receive(
        self, message: Callable[[], Awaitable[Value]], *, speaking: bool, stream: bool = False
    ) -> Value:
        """Wait for a client; raise Refusal if it is idle, and Stopping if its time is up.

        A `stream` may pause for far longer than a request, as a call does when it is on hold.
        """
        now = asyncio.get_running_loop().time()
        idle = self.limits.hold_seconds if stream else self.limits.idle_seconds
        if now >= self._last_moment(speaking):
            raise Stopping
        try:
            async with asyncio.timeout_at(min(now + idle, self._last_moment(speaking))) as wait:
                self._waits[wait] = speaking
                try:
                    return await message()
                finally:
                    del self._waits[wait]
        except TimeoutError:
            if self.stopping:
                raise Stopping from None
            raise Refusal(408, f"nothing came for {idle:g} s", "connect again") from None

    async def send(self, sending: Awaitable[None]) -> None:
        """Raise ConnectionError if a client does not read what it is sent."""
        try:
            async with asyncio.timeout(self.limits.idle_seconds):
                await sending
        except TimeoutError:
            raise ConnectionAbortedError from None

    async def drain(self) -> None:
        """Take no new client, and wait for the utterances in flight."""
        loop = asyncio.get_running_loop()
        self._stopped_at = loop.time()
        for wait, speaking in self._waits.items():
            if not wait.expired():
                wait.reschedule(min(wait.when() or math.inf, self._last_moment(speaking)))
        while self._clients and loop.time() < self._stopped_at + 2 * self.limits.grace_seconds:
            await asyncio.sleep(0.02)

    def close(self) -> None:
        self.grammars.close()
        for pool in self._live, self._whole:
            pool.shutdown(wait=False, cancel_futures=True)

    def _last_moment(self, speaking: bool) -> float:
        grace = self.limits.grace_seconds
        return self._stopped_at + (grace if speaking else min(grace, _NOTICE))
