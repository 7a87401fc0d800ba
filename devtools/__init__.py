"""Real Kafka and Redis on loopback, for tests, benchmarks and trying the worker out."""
