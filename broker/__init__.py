"""Kafka through confluent-kafka, and the embedded broker."""
