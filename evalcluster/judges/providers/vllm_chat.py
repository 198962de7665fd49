"""The adapter for one vLLM server: Chat Completions, with vLLM's own fields and health checks."""

from typing import Any

import httpx2
import openai

from evalcluster.judges.providers.chat_completions import ChatAdapter

# vLLM ranks tokens before the schema rules any out, so some alternatives will not be grades.
_SPARE_LOGPROBS = 5


class VllmChatAdapter(ChatAdapter):
    """Calls one vLLM server."""

    def effort_fields(self, effort: str) -> dict[str, Any]:
        if effort == "none":  # open models turn thinking off through their chat template
            return {"chat_template_kwargs": {"enable_thinking": False}}
        return super().effort_fields(effort)

    def top_logprobs(self, grade_count: int) -> int:
        return grade_count + _SPARE_LOGPROBS

    async def is_healthy(self) -> bool:
        """Returns whether the server passes its health check.

        A gateway may not pass /health on, so any answer but a server error counts as healthy.
        """
        root = str(self.client.base_url).rstrip("/").removesuffix("/v1")
        return await self._get_status(f"{root}/health") < 500

    async def accepts_key(self) -> bool:
        """Returns whether the server is up and accepts this adapter's key."""
        return await self._get_status("/models") == 200

    async def _get_status(self, path: str) -> int:
        """Returns the HTTP status of a GET request, or 503 if the server cannot be reached."""
        options = {"headers": self.headers(), "timeout": 10}
        try:
            await self.client.get(path, cast_to=httpx2.Response, options=options)
        except openai.APIStatusError as error:
            return error.status_code
        except (openai.APIConnectionError, httpx2.HTTPError):
            return 503
        return 200
