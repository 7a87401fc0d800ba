"""Ways to break the loop, each of which a checker must notice. `patch` is setattr, or pytest's."""

from gm_worker.streaming import link, starts
from gm_worker.streaming.lookout import Lookout
from gm_worker.streaming.loop import Loop
from gm_worker.streaming.offsets import Ledger


def commits_before_producing(patch):
    send = Loop._send

    def commit_and_send(loop, *, keep):
        if loop._in_flight:
            loop._commit_offsets(loop._in_flight[-1].offsets, is_start=False)
        send(loop, keep=keep)

    patch(Loop, "_send", commit_and_send)


def sends_the_newest_batch_first(patch):
    send = Loop._send
    patch(Loop, "_send", lambda loop, *, keep: loop._in_flight.reverse() or send(loop, keep=keep))


def does_not_seek_after_an_abort(patch):
    patch(Ledger, "forget_sent", lambda ledger: ledger.sent.clear())


def commits_old_offsets(patch):
    commit = Loop._commit_offsets

    def commit_old(loop, offsets, *, is_start):
        commit(loop, {key: loop._ledger.committed[key] for key in offsets}, is_start=is_start)

    patch(Loop, "_commit_offsets", commit_old)


def does_not_confirm_the_topic(patch):
    patch(Lookout, "wait", lambda lookout: lookout._cluster.describe(lookout.topic.name).result())


def ignores_the_topic_id_of_an_offset(patch):
    patch(starts, "is_outdated", lambda *_: False)


def does_not_save_its_start(patch):
    patch(Loop, "_save_starts", lambda _: None)


def allows_every_link_the_same_time(patch):
    patch(link, "_MOST_TRANSACTION_S", link._LEAST_TRANSACTION_S)
