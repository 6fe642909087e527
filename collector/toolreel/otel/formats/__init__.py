"""OTLP's encodings, read into one type of foreign span."""
