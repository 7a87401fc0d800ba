"""The default client: confluent-kafka, which is librdkafka."""
