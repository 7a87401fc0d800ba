import typer

from gm_worker.commands.options import with_settings
from gm_worker.commands.output import print_records
from gm_worker.settings.worker import Settings


@with_settings()
def command(settings: Settings) -> None:
    """Check the brokers, login, topics, transactions, Redis, device and models, and name each fix.

    It takes the options of consume, and changes nothing.
    """
    from gm_worker.commands.diagnosis import diagnose

    checks = list(diagnose(settings))
    print_records(check._asdict() for check in checks)
    raise typer.Exit(any(check.status == "failed" for check in checks))
