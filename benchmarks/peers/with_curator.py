"""Sends the prompts in work.json through Curator."""

import json
from pathlib import Path

from bespokelabs import curator

work = json.loads(Path("work.json").read_text())
schema = {"name": "judgment", "strict": True, "schema": work["schema"]}


class CuratorJudge(curator.LLM):
    def prompt(self, row):
        return [
            {"role": "system", "content": work["system"]},
            {"role": "user", "content": row["prompt"]},
        ]

    def parse(self, row, response):
        return {"grade": json.loads(response)["grade"]}


CuratorJudge(
    model_name=work["model"],
    backend="openai",
    generation_params={
        "temperature": 0,
        "max_completion_tokens": 400,
        "response_format": {"type": "json_schema", "json_schema": schema},
    },
    backend_params={
        "base_url": work["url"],
        "max_requests_per_minute": work["limits"].get("requests", 10**8),
        "max_tokens_per_minute": work["limits"].get("tokens", 10**11),
        "max_retries": 20,
        "require_all_responses": False,
    },
)([{"prompt": prompt} for prompt in work["prompts"]])
