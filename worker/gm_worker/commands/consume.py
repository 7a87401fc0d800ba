import typer

from gm_worker.commands.options import with_settings
from gm_worker.process.logs import configure_logging
from gm_worker.process.resources import limit_libraries
from gm_worker.process.stopping import StopRequest
from gm_worker.settings.worker import Settings


@with_settings()
def command(settings: Settings) -> None:
    """Tag the posts on a Kafka topic, and publish a result for each.

    Every option is also a GM_WORKER_* variable and a key of the --config file.
    """
    stop = StopRequest()
    configure_logging(settings.logs.log_format, settings.logs.log_level)
    limit_libraries(settings.service.processes)
    if settings.service.processes > 1:
        from gm_worker.process.supervisor import supervise

        raise typer.Exit(supervise(settings, stop))
    from gm_worker.process.service import serve

    serve(settings, stop)
