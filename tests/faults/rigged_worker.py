"""`gm-worker`, with faults that can be set off from outside, or with its loop deliberately broken.

A fault is armed by creating a file of its name in $FAULTS/PID. The worker removes it as it strikes.
"""

import os
import signal
import time
from pathlib import Path

from confluent_kafka import Producer

from gm_worker.commands.app import main
from gm_worker.kafka.confluent import writer
from gm_worker.kafka.contract import Aborted
from gm_worker.streaming.loop import Loop
from gm_worker.streaming.tagging_stage import TaggingStage
from tests.faults import broken

SLOW_BATCH_S = 7


def strikes(fault):
    try:
        Path(os.environ["FAULTS"], str(os.getpid()), fault).unlink()
    except FileNotFoundError:
        return False
    return True


def die_if(fault):
    if strikes(fault):
        os.kill(os.getpid(), signal.SIGKILL)


class RiggedProducer(Producer):
    def begin_transaction(self):
        super().begin_transaction()
        die_if("after begin")

    def send_offsets_to_transaction(self, *arguments):
        if strikes("hang"):
            time.sleep(3600)
        super().flush(10)
        die_if("before offsets")
        super().send_offsets_to_transaction(*arguments)
        die_if("after offsets")

    def commit_transaction(self, *arguments):
        super().commit_transaction(*arguments)
        die_if("after commit")


def rig():
    writer.Producer = RiggedProducer
    send, commit, start = Loop._send, Loop._commit, TaggingStage.start

    def rigged_send(loop, *, keep):
        has_work = bool(loop._in_flight)
        if has_work:
            die_if("before send")
        send(loop, keep=keep)
        if has_work:
            die_if("after send")

    def rigged_commit(loop):
        if loop._ledger.sent and strikes("abort"):
            raise Aborted("injected")
        commit(loop)

    def rigged_start(stage, batch):
        if strikes("slow batch"):
            time.sleep(SLOW_BATCH_S)
        return start(stage, batch)

    Loop._send, Loop._commit, TaggingStage.start = rigged_send, rigged_commit, rigged_start
    if fault := os.environ.get("BROKEN"):
        getattr(broken, fault)(setattr)


if __name__ == "__main__":
    rig()
    main()
