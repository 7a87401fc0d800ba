"""Real Apache Kafka and Redis, on free loopback ports."""
