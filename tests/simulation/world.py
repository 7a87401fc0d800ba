"""A clock that jumps, and processes that take turns by it, so that a seed decides everything."""

import heapq
from itertools import count

from greenlet import GreenletExit, getcurrent, greenlet


class World:
    """Also the `Clock` of every simulated worker."""

    def __init__(self):
        self.now = 1.0
        self._events, self._order, self._scheduler = [], count(), getcurrent()
        self._processes, self._has_ended = [], False

    def monotonic(self):
        return self.now

    time = monotonic

    def sleep(self, seconds):
        if self._has_ended:
            raise GreenletExit
        self.after(seconds, getcurrent().resume)
        self._scheduler.switch()

    def after(self, seconds, action):
        heapq.heappush(self._events, (self.now + seconds, next(self._order), action))

    def spawn(self, run):
        self._processes.append(process := Process(self, run))
        self.after(0, process.resume)
        return process

    def run_for(self, seconds):
        end = self.now + seconds
        while self._events and self._events[0][0] <= end:
            self.now, _, action = heapq.heappop(self._events)
            action()
        self.now = end

    def end(self):
        self._has_ended = True
        for process in self._processes:
            process.throw()


class Process(greenlet):
    def __init__(self, world, run):
        super().__init__(run)
        self._world = world
        self.is_killed, self.frozen_until = False, 0.0

    @property
    def is_running(self):
        return getcurrent() is self

    def resume(self):
        if self.frozen_until > self._world.now:
            self._world.after(self.frozen_until - self._world.now + 1e-6, self.resume)
        elif not self.is_killed:
            self.switch()
