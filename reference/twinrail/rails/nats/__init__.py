"""NATS JetStream as a rail."""
