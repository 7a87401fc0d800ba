"""`python -m devtools.services` runs a broker until Ctrl-C."""

import argparse
import signal
import socket

from devtools.services.kafka import Kafka
from devtools.services.servers import (
    Unavailable,
)
from devtools.traffic import create_topic


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Run Apache Kafka on loopback until Ctrl-C. Its data is then deleted."
    )
    parser.add_argument("--port", type=int, default=9092)
    parser.add_argument("--topic", default="posts", help="a topic to create, with 6 partitions")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        socket.create_server(("127.0.0.1", options.port)).close()
        with Kafka(port=options.port) as kafka:
            create_topic(kafka.address, options.topic, partitions=6)
            print(
                f"Kafka is at {kafka.address}, with the topic {options.topic}. Ctrl-C stops it.",
                flush=True,
            )
            signal.pause()
    except KeyboardInterrupt:
        pass
    except (Unavailable, OSError, RuntimeError) as error:
        raise SystemExit(f"Cannot start Kafka: {error}") from None


if __name__ == "__main__":
    main()
