"""Calls the user's function for a graph's steps, on threads or as coroutines."""

import asyncio
import contextvars
import inspect
from collections.abc import Callable
from concurrent import futures

from qdmr_jax.answering.answers import Answers
from qdmr_jax.answering.plan import Plan
from qdmr_jax.answering.progress import Call, Progress
from qdmr_jax.errors import InputError

Ask = Callable[[Call], object]


def run(plan: Plan, ask: Ask, max_concurrency: int, max_fan_out: int) -> Answers:
    check_limits(max_concurrency=max_concurrency, max_fan_out=max_fan_out)
    progress = Progress(plan, max_fan_out)
    running: dict[futures.Future[object], Call] = {}
    pool = futures.ThreadPoolExecutor(max_concurrency, thread_name_prefix="qdmr-step")
    try:
        while progress.has_calls or running:
            while len(running) < max_concurrency and (call := progress.next_call()):
                if running or (progress.has_calls and max_concurrency > 1):
                    running[pool.submit(contextvars.copy_context().run, _plain, ask, call)] = call
                    continue
                # With nothing to overlap, the caller's own thread does the work.
                future: futures.Future[object] = futures.Future()
                running[future] = call
                try:
                    future.set_result(_plain(ask, call))
                except Exception as error:
                    future.set_exception(error)
            done, _ = futures.wait(running, return_when=futures.FIRST_COMPLETED)
            for future in sorted(done, key=running.__getitem__):
                _record(progress, running[future], future.result)
                del running[future]
    except BaseException as interruption:
        progress.annotate(interruption, running.values())
        raise
    finally:
        pool.shutdown(wait=False)
    return progress.result()


async def arun(plan: Plan, ask: Ask, max_concurrency: int, max_fan_out: int) -> Answers:
    check_limits(max_concurrency=max_concurrency, max_fan_out=max_fan_out)
    progress = Progress(plan, max_fan_out)
    running: dict[asyncio.Task[object], Call] = {}

    async def reply_to(call: Call) -> object:
        reply = ask(call)
        return await reply if inspect.isawaitable(reply) else reply

    try:
        while progress.has_calls or running:
            while len(running) < max_concurrency and (call := progress.next_call()):
                running[asyncio.create_task(reply_to(call))] = call
            done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            for task in sorted(done, key=lambda task: (task.cancelled(), running[task])):
                _record(progress, running[task], task.result)
                del running[task]
            if progress.has_raised:
                break
    except BaseException as interruption:
        for task in [t for t in running if t.done() and not t.cancelled() and not t.exception()]:
            progress.record(running.pop(task), task.result())
        cancelled = [call for task, call in running.items() if task.cancelled()]
        progress.annotate(interruption, cancelled or running.values())
        raise
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
    return progress.result()


def check_limits(**limits: int) -> None:
    for name, limit in limits.items():
        if not isinstance(limit, int) or limit < 1:
            raise InputError(f"{name} is {limit!r}; give a whole number, 1 or more")


def _plain(ask: Ask, call: Call) -> object:
    reply = ask(call)
    if inspect.iscoroutine(reply):
        reply.close()
        raise TypeError("the function is a coroutine; await arun, or the framework's async call")
    return reply


def _record(progress: Progress, call: Call, result: Callable[[], object]) -> None:
    try:
        reply = result()
    except Exception as error:
        progress.record_error(call, error)
    else:
        progress.record(call, reply)
