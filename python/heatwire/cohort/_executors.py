"""Running tasks on an executor with a bounded queue, and connecting to a Dask cluster."""

import logging
import os
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    wait,
)
from contextlib import ExitStack, contextmanager
from itertools import islice
from types import ModuleType
from typing import Protocol, TypeGuard, TypeVar

from heatwire._utils.memory import check_memory
from heatwire._utils.validation import is_instance
from heatwire.errors import InputError, import_extra

POLL_SECONDS = 0.2  # a wait without a timeout cannot be interrupted on every system
CONNECT_TIMEOUT_SECONDS = 10  # the timeout for connecting to a scheduler
WORKER_STOP_SECONDS = 0.5  # after an interrupt, a worker is killed if it takes longer to exit
IDLE_WORKER_BYTES = 100e6


class DaskClient(Protocol):
    """The part of `dask.distributed.Client` that is used here. Dask is an optional dependency."""

    status: str

    def get_executor(self, *, pure: bool) -> Executor: ...

    def nthreads(self) -> dict[str, int]: ...


ExecutorLike = Executor | DaskClient
Key = TypeVar("Key")
Value = TypeVar("Value")


def run_tasks(
    executor: ExecutorLike,
    function: Callable[..., Value],
    tasks: Iterable[tuple[Key, tuple[object, ...]]],
    max_in_flight: int | None,
) -> Generator[tuple[Key, Value]]:
    """Yield ``key, function(*arguments)`` for each task, in order of completion.

    A task is taken from `tasks` only when it can be submitted, which bounds the memory that the
    arguments occupy. Closing the generator cancels the pending tasks.
    """
    client = executor if _is_dask_client(executor) else None
    pool = client.get_executor(pure=False) if client else executor
    if not _is_executor(pool):
        raise InputError(
            f"`executor=` takes a concurrent.futures executor or a Dask client, not {executor!r}."
        )
    remaining_tasks = iter(tasks)
    key_by_future: dict[Future[Value], Key] = {}
    try:
        while True:
            # The limit is recomputed because a cluster can grow or shrink during the run.
            limit = max_in_flight or _get_default_in_flight(client)
            for key, arguments in islice(remaining_tasks, max(limit - len(key_by_future), 0)):
                with warnings.catch_warnings():
                    # Dask advises scattering, but scattered data is lost with its worker.
                    warnings.filterwarnings("ignore", "Sending large graph")
                    key_by_future[pool.submit(function, *arguments)] = key
            if not key_by_future:
                return
            finished = wait(key_by_future, POLL_SECONDS, FIRST_COMPLETED).done
            # Successes come first, so that the caller can save them before a failure is raised.
            for future in sorted(finished, key=_has_failed):
                yield key_by_future.pop(future), future.result()
    except Exception as error:
        if not _is_worker_loss(error, client):
            raise
        raise OSError(
            f"The workers were lost, or their scheduler was ({type(error).__name__}). Run again, "
            "with a lower `tile_size=` if they ran out of memory."
        ) from error
    finally:
        for future in key_by_future:
            future.cancel()


def _is_dask_client(value: object) -> TypeGuard[DaskClient]:
    return is_instance(value, "distributed", "Client")


def _is_executor(value: object) -> TypeGuard[Executor]:
    return hasattr(value, "submit")  # a third-party pool need not derive from Executor


def _get_default_in_flight(client: DaskClient | None) -> int:
    """Allow a task for each worker, and a quarter more so that none waits for a transfer."""
    worker_count = sum(client.nthreads().values()) if client else os.cpu_count() or 1
    return worker_count + worker_count // 4 + 1


def _has_failed(future: Future[Value]) -> bool:
    return future.cancelled() or future.exception() is not None


def _is_worker_loss(error: Exception, client: DaskClient | None) -> bool:
    """Return whether `error` comes from the executor's failure and not from a task."""
    if isinstance(error, BrokenExecutor | CancelledError):
        return True
    if is_instance(error, "distributed", "KilledWorker"):
        return True
    return client is not None and (isinstance(error, OSError) or client.status != "running")


@contextmanager
def open_dask_client(scheduler: str | None, workers: int | None) -> Iterator[DaskClient | None]:
    """Yield a client of the address `scheduler` or of new local `workers`, or None for neither."""
    if scheduler is None and workers is None:
        yield None
        return
    if scheduler is not None and workers is not None:
        raise InputError("Give `scheduler=` for a running cluster or `workers=`, but not both.")
    distributed = import_extra("distributed", "dask")
    with ExitStack() as stack:
        # Dask logs a traceback for errors that it also raises, or recovers from.
        stack.enter_context(distributed.utils.silence_logging_cmgr(logging.CRITICAL))
        if workers is not None:
            check_memory(workers * IDLE_WORKER_BYTES, f"Starting {workers:,} workers")
            scheduler = stack.enter_context(_start_local_cluster(distributed, workers))
        try:
            client = distributed.Client(
                scheduler, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {scheduler}: {error}. Give `scheduler=` the "
                "address that 'dask scheduler' prints, such as tcp://HOST:8786."
            ) from error
        yield stack.enter_context(client)


@contextmanager
def _start_local_cluster(distributed: ModuleType, worker_count: int) -> Iterator[str]:
    """Yield the scheduler address of a new cluster on the loopback interface."""
    import asyncio

    with distributed.LocalCluster(
        n_workers=worker_count,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",  # None would still bind port 8787
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,  # an equal limit per worker would kill tiles that fit the machine
        silence_logs=logging.CRITICAL,
    ) as cluster:

        async def stop_workers() -> None:
            closings = [worker.close(WORKER_STOP_SECONDS) for worker in cluster.workers.values()]
            await asyncio.gather(*closings, return_exceptions=True)

        try:
            yield cluster.scheduler_address
        except BaseException:
            cluster.sync(stop_workers)  # closing the cluster would wait for the running tiles
            raise
