import typer

from gm_worker.commands.options import with_settings
from gm_worker.logs import configure_logging
from gm_worker.resources import limit_libraries
from gm_worker.settings import Settings
from gm_worker.stopping import StopRequest


@with_settings()
def command(settings: Settings) -> None:
    """Tag the posts on a Kafka topic, and publish a result for each.

    Every option is also a GM_WORKER_* variable and a key of the --config file.
    """
    stop = StopRequest()
    configure_logging(settings.log_format, settings.log_level)
    limit_libraries(settings.processes)
    if settings.processes > 1:
        from gm_worker.supervisor import supervise

        raise typer.Exit(supervise(settings, stop))
    from gm_worker.service import serve

    serve(settings, stop)
