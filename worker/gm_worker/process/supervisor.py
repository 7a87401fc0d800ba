"""`--processes N`: spawns the workers, restarts those that crash, and serves their metrics as one."""

import logging
import multiprocessing
import os
import shutil
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from pydantic import SecretStr

from gm_worker.kafka.config import kafka_config
from gm_worker.process.logs import configure_logging
from gm_worker.process.stopping import StopRequest
from gm_worker.settings.worker import Settings
from gmcnn.errors import UserError

log = logging.getLogger(__name__)

DRAIN_S = 30.0

# A worker that exits with any other status is started again.
_HOPELESS, _AT_THE_END = 2, 3
_FIRST_BACKOFF_S, _LONGEST_BACKOFF_S = 0.5, 30.0
_METRICS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"


@dataclass
class _Slot:
    settings: Settings
    worker_id: str
    process: BaseProcess | None = None
    started_at: float | None = None
    due_at: float = 0.0
    backoff_s: float = _FIRST_BACKOFF_S

    def start(self) -> None:
        arguments = (self.settings, self.worker_id, self.started_at is not None)
        self.process = multiprocessing.get_context("spawn").Process(target=_work, args=arguments)
        self.process.start()
        self.started_at = time.monotonic()

    def schedule_restart(self) -> float:
        now = time.monotonic()
        wait_s = (
            _FIRST_BACKOFF_S if now - (self.started_at or now) > 2 * _LONGEST_BACKOFF_S else self.backoff_s
        )
        self.process, self.due_at, self.backoff_s = None, now + wait_s, min(2 * wait_s, _LONGEST_BACKOFF_S)
        return wait_s


def spread_devices(device: str, processes: int, gpus: int) -> list[str]:
    if device in ("auto", "cuda") and gpus:
        return [f"{device}:{index % gpus}" for index in range(processes)]
    return [device] * processes


def supervise(settings: Settings, should_stop: Callable[[], bool]) -> int:
    """Returns the exit status."""
    from gmcnn.engines.devices import gpu_count

    fleet = uuid.uuid4().hex
    devices = spread_devices(
        settings.models.device,
        settings.service.processes,
        gpu_count() if settings.models.device != "cpu" else 0,
    )
    slots = [
        _Slot(_for_slot(settings, index, device), f"{fleet}-{index}") for index, device in enumerate(devices)
    ]
    with ExitStack() as stack:
        forget = _serve_metrics(settings, stack) if settings.service.metrics else lambda _pid: None
        stack.callback(_stop_all, slots)
        while slots and not should_stop():
            for slot in slots:
                if slot.process is None and time.monotonic() >= slot.due_at:
                    slot.start()
            wait([slot.process.sentinel for slot in slots if slot.process], 0.2)
            for slot in list(slots):
                if slot.process is None or (status := slot.process.exitcode) is None:
                    continue
                forget(slot.process.pid)
                if status == _HOPELESS:
                    return 1
                if status == _AT_THE_END:
                    slots.remove(slot)
                elif not should_stop():
                    pid = slot.process.pid
                    log.error(
                        "Worker %s ended with status %d; starting another in %.1f s",
                        pid,
                        status,
                        slot.schedule_restart(),
                    )
            if slots and all(not slot.process and slot.backoff_s == _LONGEST_BACKOFF_S for slot in slots):
                raise UserError("Every worker keeps crashing. The log above has the cause.")
    return 0


def _for_slot(settings: Settings, index: int, device: str) -> Settings:
    connection = settings.stream.connection
    kafka = connection.kafka
    # Two workers with one instance id would fence each other.
    if instance := kafka_config(connection).get("group.instance.id"):
        kafka = [*kafka, SecretStr(f"group.instance.id={instance}-{index}")]
    return settings.replace(device=device, kafka=kafka)


def _serve_metrics(settings: Settings, stack: ExitStack) -> Callable[[int | None], None]:
    """Returns the function that drops a dead worker's gauges."""
    from prometheus_client import CollectorRegistry, multiprocess

    from gm_worker.process.health import serving_health

    folder = os.environ[_METRICS_FOLDER] = stack.enter_context(
        tempfile.TemporaryDirectory(prefix="gm-worker-")
    )
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry, folder)
    stack.enter_context(serving_health(settings.service, registry))
    return lambda pid: multiprocess.mark_process_dead(pid, folder)


def _stop_all(slots: list[_Slot]) -> None:
    processes = [slot.process for slot in slots if slot.process]
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + DRAIN_S
    for process in processes:
        process.join(max(deadline - time.monotonic(), 0))
        process.kill()


def _work(settings: Settings, worker_id: str, is_restart: bool) -> None:
    stop = StopRequest()
    threading.Thread(
        target=_leave_with_parent, args=(stop, settings), name="orphan-watch", daemon=True
    ).start()
    configure_logging(settings.logs.log_format, settings.logs.log_level)
    from gm_worker.process.service import serve
    from gm_worker.streaming.stream import Outage

    try:
        serve(settings, stop, supervised_id=worker_id, is_restart=is_restart)
    except UserError as error:
        log.error("%s", error)
        # A replacement that cannot start, as on a model damaged since, must not stop the others.
        sys.exit(1 if is_restart and not isinstance(error, Outage) else _HOPELESS)
    sys.exit(0 if stop() else _AT_THE_END)


def _leave_with_parent(stop: StopRequest, settings: Settings) -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    if settings.service.metrics:
        shutil.rmtree(os.environ[_METRICS_FOLDER], ignore_errors=True)
    stop.request()
    time.sleep(DRAIN_S)
    os._exit(1)
