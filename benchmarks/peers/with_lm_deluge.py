"""Sends the prompts in work.json through lm-deluge.

It reads no rate-limit headers, so it is told the limits.
"""

import json
from pathlib import Path

from lm_deluge import Conversation, LLMClient
from lm_deluge.models import register_model

work = json.loads(Path("work.json").read_text())
register_model("judge", work["model"], work["url"], "OPENAI_API_KEY", supports_json=True)
client = LLMClient(
    "judge",
    max_requests_per_minute=work["limits"].get("requests", 10**8),
    max_tokens_per_minute=work["limits"].get("tokens", 10**11),
    temperature=0,
    max_new_tokens=400,
    max_attempts=20,
)
prompts = [Conversation().system(work["system"]).user(prompt) for prompt in work["prompts"]]
client.process_prompts_sync(prompts, output_schema=work["schema"], show_progress=False)
