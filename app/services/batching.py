"""Lets concurrent requests share one trip to the database."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from app.services.errors import OverloadedError

Item = TypeVar("Item")
Result = TypeVar("Result")

_LARGEST_BATCH = 256


class _Batch(Generic[Item, Result]):
    def __init__(self, patience: float) -> None:
        self.items: list[Item] = []
        self.futures: list[asyncio.Future[Result]] = []
        self.settled = False
        self._timer = asyncio.get_running_loop().call_later(patience, self._give_up)

    def settle(self, results: Sequence[Result | Exception]) -> None:
        self.settled = True
        self._timer.cancel()
        for future, result in zip(self.futures, results, strict=True):
            if future.done():
                continue
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)

    def _give_up(self) -> None:
        self.settle([OverloadedError("The database did not answer in time. Try again shortly.") for _ in self.futures])
        self.items = []


class Batcher(Generic[Item, Result]):
    """Runs `work` in a thread, on all that arrived while the last batch ran. An idle server adds no delay."""

    def __init__(self, work: Callable[[list[Item]], Sequence[Result | Exception]], *, patience: float) -> None:
        """A batch fails `patience` seconds after its first item came."""
        self._work = work
        self._patience = patience
        self._thread = ThreadPoolExecutor(1)
        self._waiting: deque[_Batch[Item, Result]] = deque()
        self._runner: asyncio.Task[None] | None = None

    @property
    def waiting(self) -> bool:
        return bool(self._waiting)

    def submit(self, item: Item) -> asyncio.Future[Result]:
        loop, waiting = asyncio.get_running_loop(), self._waiting
        if not waiting or waiting[-1].settled or len(waiting[-1].items) == _LARGEST_BATCH:
            waiting.append(_Batch(self._patience))
        waiting[-1].items.append(item)
        waiting[-1].futures.append(future := loop.create_future())
        if self._runner is None or self._runner.done():
            self._runner = loop.create_task(self._run())
        return future

    def close(self) -> None:
        self._thread.shutdown()

    async def _run(self) -> None:
        while self._waiting:
            # While more keep coming, they join it: a trip costs far more than an item does.
            size = 0
            while size < (size := len(self._waiting[0].items)):
                for _ in range(2):
                    await asyncio.sleep(0)
            if (batch := self._waiting.popleft()).settled:
                continue
            try:
                batch.settle(await asyncio.get_running_loop().run_in_executor(self._thread, self._work, batch.items))
            except Exception as error:
                batch.settle([error] * len(batch.futures))
