"""The second client: kafka-python, for the logins that librdkafka's wheel lacks."""
