"""A process that does the measuring, so that a crash, a hang or a faulted GPU context costs one case."""

import multiprocessing
import os
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, Concatenate, ParamSpec, TypeVar

from bench.machines import Machine

Parameters = ParamSpec("Parameters")
ResultT = TypeVar("ResultT")

#: For what is slow through no case's fault, such as importing PyTorch from a cold disk.
_PATIENT_SECONDS = 600


class WorkerError(Exception):
    """The process died, or was ended for taking too long."""


def _serve(make_machine: Callable[[], Machine], connection: Connection) -> None:
    try:
        machine = make_machine()
    except Exception as error:
        connection.send(str(error))
        return
    connection.send(None)
    usable = True
    while usable:
        try:
            function, args, kwargs = connection.recv()
        except EOFError:
            return
        result = function(machine, *args, **kwargs)
        usable = machine.usable()
        connection.send((result, usable))
    # Destructors would only report the same fault again.
    os._exit(1)


class Worker:
    """Starts its process when there is work, and again after losing it."""

    def __init__(self, make_machine: Callable[[], Machine], timeout_seconds: float) -> None:
        self._make_machine = make_machine
        self._timeout_seconds = timeout_seconds
        self._running: tuple[BaseProcess, Connection] | None = None

    def call(
        self,
        function: Callable[Concatenate[Machine, Parameters], ResultT],
        *args: Parameters.args,
        **kwargs: Parameters.kwargs,
    ) -> ResultT:
        """Returns `function(machine, ...)`. All that goes to and fro must survive pickling."""
        return self._call(self._timeout_seconds, function, args, kwargs)

    def call_patiently(
        self,
        function: Callable[Concatenate[Machine, Parameters], ResultT],
        *args: Parameters.args,
        **kwargs: Parameters.kwargs,
    ) -> ResultT:
        """As `call`, for work on behalf of many cases."""
        return self._call(_PATIENT_SECONDS, function, args, kwargs)

    def stop(self, patience_seconds: float = 10) -> None:
        if self._running:
            process, connection = self._running
            self._running = None
            connection.close()
            process.join(patience_seconds)
            process.kill()
            process.join()

    def _call(
        self, seconds: float, function: Callable[..., ResultT], args: object, kwargs: object
    ) -> ResultT:
        process, connection = self._running or self._start()
        connection.send((function, args, kwargs))
        result: ResultT
        result, usable = self._receive(process, connection, seconds)
        if not usable:
            self.stop(patience_seconds=0)
        return result

    def _start(self) -> tuple[BaseProcess, Connection]:
        # Neither CUDA nor OpenMP survives a fork.
        context = multiprocessing.get_context("spawn")
        connection, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(self._make_machine, theirs))
        process.start()
        theirs.close()
        self._running = process, connection
        if refusal := self._receive(process, connection, _PATIENT_SECONDS):
            self.stop()
            raise WorkerError(refusal)
        return process, connection

    def _receive(self, process: BaseProcess, connection: Connection, seconds: float) -> Any:
        if not connection.poll(seconds):
            self.stop(patience_seconds=0)
            raise WorkerError(f"no answer in {seconds:g} s")
        try:
            return connection.recv()
        except (EOFError, ConnectionError):
            self.stop()
            raise WorkerError(f"the process ended with status {process.exitcode}") from None
