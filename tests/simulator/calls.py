import re
import time
import zlib
from dataclasses import dataclass, field

_PROMPT = re.compile(r"<query>\n(.*?)\n</query>\n<document>\n(.*)\n</document>", re.DOTALL)


def hashed_grade(query, document, top=2):
    return zlib.crc32(f"{query}|{document}".encode()) % (top + 1)


def _text(content):
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


@dataclass
class Call:
    provider: str
    body: dict
    headers: dict
    batch: bool = False
    at: float = field(default_factory=time.monotonic)
    status: int = 0
    fault: str | None = None
    input_tokens: int = 0  # billed ones
    output_tokens: int = 0

    def __post_init__(self):
        self.prompt = self.body.get("system", "")
        self.prompt += "".join(_text(message["content"]) for message in self.body["messages"])
        self.query, self.document = _PROMPT.search(self.prompt).groups()

    @property
    def pair(self):
        return self.query, self.document

    @property
    def asks_for_reasoning(self):
        chat = self.body.get("response_format", {}).get("json_schema")
        return "reasoning" in (chat or self.body["output_config"]["format"])["schema"]["properties"]

    @property
    def max_tokens(self):
        return self.body.get("max_completion_tokens") or self.body.get("max_tokens") or 0


class Rejected(Exception):
    def __init__(self, status, code, message, headers=None):
        self.status, self.code, self.message, self.headers = status, code, message, headers or {}


def require(condition, code, message, status=400):
    if not condition:
        raise Rejected(status, code, message)
