"""The analyst's web page. It reads and writes only Kafka topics."""
