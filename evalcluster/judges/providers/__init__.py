"""The adapters, which build a provider's requests and read its replies.

`settings/providers.py` names each provider's adapter and batch service.

- `http`: the base class of adapters for HTTP services, with `http_errors` to classify errors.
- `chat_completions`, `anthropic_messages`, `cross_encoder`: one adapter each.
- `batch_services`: the base class of `openai_batches` and `anthropic_batches`.
- `vllm_chat`, `vllm_servers`, `vllm_replica`: what only vLLM needs.
"""
