"""What the loop needs of Kafka (`contract`), the settings for it, and a folder for each client."""
