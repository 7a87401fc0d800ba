"""Serves a new model, without a restart, when the folder, file or link behind --model changes."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from gm_worker.tagging.tagger import ServedModel, Tagger, stored_state
from gmcnn.errors import UserError

log = logging.getLogger(__name__)

CHECK_EVERY_S = 1.0

# Readies new models to serve as part of the second list, or raises.
Prepare = Callable[[Sequence[ServedModel], Sequence[ServedModel]], None]


class ModelWatcher:
    """Loads and warms a changed model on its own thread. The loop takes it up with its next batch."""

    def __init__(self, tagger: Tagger, prepare: Prepare, count: Callable[[str], None]) -> None:
        self._tagger, self._prepare, self._count = tagger, prepare, count
        self._tried = [model.stored_state for model in tagger.models]
        self._seen = list(self._tried)

    @contextmanager
    def watching(self) -> Iterator[None]:
        done = threading.Event()

        def watch() -> None:
            while not done.wait(CHECK_EVERY_S):
                self.check()

        threading.Thread(target=watch, name="model-watcher", daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def check(self) -> None:
        for place, model in enumerate(self._tagger.models):
            state = stored_state(model.name)
            # A folder that is still being copied changes between two looks.
            if state == self._seen[place] != self._tried[place]:
                self._tried[place] = state
                self._swap(place, model)
            self._seen[place] = state

    def _swap(self, place: int, old: ServedModel) -> None:
        try:
            new = old.reloaded()
            if new.task != old.task:
                raise UserError(
                    f"{old.name} is now for the task {new.task!r}, so {old.task!r} tags would stop. "
                    f"Train it with --task {old.task}, or restart the worker to change tasks."
                )
            models = (*self._tagger.models[:place], new, *self._tagger.models[place + 1 :])
            self._prepare([new], models)
        except Exception as error:  # Whatever is wrong with the new model, the old one still works.
            log.error("Still serving %s: %s", old.fingerprint, error)
            self._count("model_load_failures")
            return
        self._tagger.models = models
        self._count("model_swaps")
        log.info("Now serving %s as %s, in place of %s", new.task, new.fingerprint, old.fingerprint)
