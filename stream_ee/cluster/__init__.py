"""Clustered mode: several workers around one replicated NATS JetStream log."""
