"""What kafka-python's errors mean for the loop."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from kafka import errors

from gm_worker.kafka.contract import Aborted, Disconnected, Limits, OutOfRange
from gm_worker.kafka.errors import access_refused, login_refused, unreachable, wrong_setting
from gmcnn.errors import UserError

log = logging.getLogger(__name__)

_LOGIN_REFUSED = "SaslAuthenticationFailed"
_FIRST_TRY_MS = 3000


class _LastComplaint(logging.Handler):
    """Why a connection failed is only ever logged. Its lines show at the debug level."""

    text = ""

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        log.debug("%s", message)
        is_a_cause = "Error" in message and "Unable to bootstrap" not in message and "Timeout" not in message
        if is_a_cause and _LOGIN_REFUSED not in self.text:
            self.text = message


_complaints = _LastComplaint()
logging.getLogger("kafka").addHandler(_complaints)
logging.getLogger("kafka").propagate = False


def opened(kind: Any, options: Mapping[str, Any], limits: Limits) -> Any:
    """Connects a consumer, producer or admin client. Silence, unlike a refusal, gets a longer second try."""
    own = {name: value for name, value in options.items() if name in kind.DEFAULT_CONFIG}
    for timeout_ms in (_FIRST_TRY_MS, int(1000 * limits.request_s)):
        _complaints.text = ""
        try:
            return kind(**own | {"bootstrap_timeout_ms": timeout_ms})
        except (errors.KafkaConfigurationError, ValueError, AssertionError) as error:
            raise wrong_setting(str(error)) from None
        except (errors.KafkaError, OSError) as error:
            cause = _complaints.text.rpartition(">: ")[2] or str(error)
        if _complaints.text:
            break
    if _LOGIN_REFUSED in _complaints.text:
        raise login_refused(cause)
    if "sasl_plain_password" in options:
        # It drops a broker's refusal when the end of the connection comes in the same read.
        cause += "; a wrong sasl.username or sasl.password can look like this"
    raise unreachable(",".join(options["bootstrap_servers"]), cause)


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except errors.AuthorizationError as error:
        raise access_refused(str(error)) from None
    except errors.OffsetOutOfRangeError:
        raise OutOfRange("A partition no longer has the next offset.") from None
    except errors.UnsupportedCodecError as error:
        raise UserError(f'The input is compressed ({error}). Run: pip install ".[kafka-python]"') from None
    except (errors.CommitFailedError, errors.RebalanceInProgressError) as error:
        raise Aborted(type(error).__name__) from None
    except (errors.KafkaError, OSError) as error:
        raise Disconnected(f"Kafka failed: {error}.") from None
