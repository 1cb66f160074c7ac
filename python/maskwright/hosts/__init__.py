"""Adapters for inference engines. Each module imports only its own host."""
