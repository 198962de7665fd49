import json
from pathlib import Path
from typing import Literal

from bespokelabs import curator
from pydantic import BaseModel, ConfigDict

work = json.loads(Path("work.json").read_text())


class Judgment(BaseModel):
    model_config = ConfigDict(extra="forbid")
    reasoning: str
    grade: Literal[0, 1, 2]


class Judge(curator.LLM):
    response_format = Judgment

    def prompt(self, row):
        return [
            {"role": "system", "content": work["system"]},
            {"role": "user", "content": row["prompt"]},
        ]

    def parse(self, row, response):
        return {"grade": response.grade}


Judge(
    model_name=work["model"],
    backend="openai",
    generation_params={"temperature": 0, "max_completion_tokens": 400},
    backend_params={
        "base_url": work["url"],
        "max_requests_per_minute": work["limits"].get("requests", 10**8),
        "max_tokens_per_minute": work["limits"].get("tokens", 10**11),
        "max_retries": 20,
        "require_all_responses": False,
    },
)([{"prompt": prompt} for prompt in work["prompts"]])
