"""Live feeds and outlets: pipes, growing files, MQTT and Kafka."""
