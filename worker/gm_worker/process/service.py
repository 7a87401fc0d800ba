"""One worker process: its models, cache and metrics around the stream."""

import gc
import logging
import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

from gm_worker.kafka.config import kafka_config
from gm_worker.process.resources import collect_less_often
from gm_worker.process.runner import open_stream, open_unframer, tagging_job
from gm_worker.settings.worker import Settings
from gm_worker.streaming.routes import check_routes
from gm_worker.streaming.tagging_stage import TaggingStage
from gm_worker.streaming.work import Observer
from gm_worker.tagging.swapping import ModelWatcher
from gm_worker.tagging.tagger import ServedModel, Tagger, warm_up
from gmcnn.posts.reading import OUTCOMES

log = logging.getLogger(__name__)


def serve(
    settings: Settings,
    should_stop: Callable[[], bool],
    *,
    supervised_id: str | None = None,
    is_restart: bool = False,
) -> None:
    """Runs until told to stop or, with `until_end`, done."""
    collect_less_often()  # A supervised process does not begin in `main`.
    stream = settings.stream
    # Refuses a wrong setting before the slow part.
    kafka_config(stream.connection, is_transactional=stream.loop.is_transactional)
    unframe = open_unframer(stream.input)
    tagger = Tagger(settings.models)
    redis = None
    if settings.service.redis:  # Its client takes a fifth of a second to import.
        from gm_worker.tagging.vocabulary_cache import RedisLink

        redis = RedisLink(settings.service.redis.get_secret_value())

    def prepare(new: Sequence[ServedModel], models: Sequence[ServedModel]) -> None:
        check_routes(stream.output.routes, models)
        warm_up(new)
        for model in new:
            if redis and model.classifier:
                redis.attach(model.classifier.encoder)

    prepare(tagger.models, tagger.models)
    for model in tagger.models:
        log.info("Serving %s", model)
    gc.freeze()  # Spares each collection a walk over numba's and the models' objects.

    with ExitStack() as stack:
        if redis:
            stack.callback(redis.close)
        observer = Observer()
        if settings.service.metrics:
            from gm_worker.process.health import serving_health
            from gm_worker.process.metrics import Metrics

            observer = Metrics(tagger, redis_is_up=lambda: bool(redis and redis.is_up))
            if not supervised_id:
                stack.enter_context(serving_health(settings.service, observer.registry))
        stack.enter_context(ModelWatcher(tagger, prepare, observer.happened).watching())
        job = tagging_job(stream, partial(TaggingStage, settings, tagger, observer, unframe))
        worker_id = supervised_id or uuid.uuid4().hex
        open_stream(stream.connection, job, worker_id=worker_id, observer=observer).run(
            should_stop, is_restart=is_restart
        )
    outcomes = observer.total.outcomes
    log.info(
        "Stopped after %d posts, %d deletes, %d skips and %d dead letters",
        *(outcomes[name] for name in OUTCOMES),
    )
