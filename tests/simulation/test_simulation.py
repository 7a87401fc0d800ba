from collections import Counter

import pytest

from gm_worker.settings.stream import LoopSettings
from tests.faults import broken
from tests.simulation.broker import Log
from tests.simulation.host import CopyStage, Host
from tests.simulation.schedule import Schedule

SEEDS = range(300)


@pytest.fixture(autouse=True)
def quiet(caplog):
    caplog.set_level("CRITICAL", "gm_worker")


def test_no_schedule_loses_repeats_or_stalls():
    faults = Counter()
    for seed in SEEDS:
        schedule = Schedule(seed)
        assert not schedule.run(), f"python -m tests.simulation --schedules 1 --seed {seed}"
        faults += schedule.faults
    assert len(faults) == 10
    assert min(faults.values()) > 10


def test_a_seed_decides_everything():
    first, second = Schedule(7), Schedule(7)
    assert first.run() == second.run()
    assert first.broker.readable() == second.broker.readable() != []


@pytest.mark.parametrize(
    ("fault", "symptom"),
    [
        (broken.commits_before_producing, "lost"),
        (broken.does_not_seek_after_an_abort, "lost"),
        (broken.sends_the_newest_batch_first, "out of order"),
        (broken.commits_old_offsets, "repeated"),
        (broken.does_not_confirm_the_topic, "repeated"),
        (broken.ignores_the_topic_id_of_an_offset, "lost"),
        (broken.does_not_save_its_start, "results without offsets"),
        (broken.allows_every_link_the_same_time, "stalled"),
    ],
)
def test_the_checker_fails_a_broken_loop(monkeypatch, fault, symptom):
    fault(monkeypatch.setattr)
    assert any(symptom in Schedule(seed).run() for seed in range(2000))


def test_a_burst_of_slow_posts_never_outlasts_a_transaction_or_the_stall_limit(monkeypatch):
    """As when a teacher on a CPU is asked about every post, after a run of posts that needed none."""
    start, batch_seconds = CopyStage.start, []

    def start_slowly(stage, batch):
        batch_seconds.append(0.15 * sum(value > 3000 for value in batch.values))
        schedule.world.sleep(batch_seconds[-1])
        return start(stage, batch)

    monkeypatch.setattr(CopyStage, "slowest_post_s", 0.15)
    monkeypatch.setattr(CopyStage, "start", start_slowly)
    schedule = Schedule(0)
    schedule.settings, schedule.is_stormy = LoopSettings(), False
    schedule.round_trip_s, schedule.flush_s, schedule.fetch_size = 0.001, 0.001, 4000
    schedule.broker.logs = [Log(list(range(1, 4001)))]
    Host(schedule, "worker")
    schedule.world.run_for(200)
    schedule.world.end()
    assert len(schedule.broker.written) == len(schedule.broker.readable()) == 4000
    assert max(batch_seconds) <= 5
