"""The adapters, which build a provider's requests and read its replies."""
