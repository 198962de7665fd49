"""The `local` judge: a Hugging Face cross-encoder, run in the worker."""

import asyncio
import math
from bisect import bisect_right
from typing import Any

from evalcluster.errors import SetupError
from evalcluster.judges.judge import Judge
from evalcluster.judges.prices import Usage
from evalcluster.judges.replies import Fault, Reply, failed
from evalcluster.judges.weights import cannot_load, revision_of
from evalcluster.judges.windows import spans

try:
    import torch
    import transformers
except ImportError as error:
    raise SetupError(
        f"The local judge needs {error.name}. Install evalcluster with its `local` extra: "
        "pip install '.[local]' in a clone."
    ) from None


class CrossEncoderAdapter:
    """Calls that wait together are scored together."""

    down: str | None = None

    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self.limits: dict[str, float] = {}
        self._waiting: list[tuple[str, str, asyncio.Future[Reply | Fault]]] = []
        self._scoring: asyncio.Task[None] | None = None
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        # Small batches stay in a CPU's cache; a GPU wants large ones.
        self._batch_tokens = 32_768 if self._device == "cuda" else 1_024
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._revision = revision_of(judge)
        try:
            options = {"revision": self._revision, "trust_remote_code": False}
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(judge.model, **options)
            # 32 bits everywhere, so that the device does not decide a grade.
            model, loading = transformers.AutoModelForSequenceClassification.from_pretrained(
                judge.model, dtype=torch.float32, output_loading_info=True, **options
            )
        except Exception as error:  # the hub, the files and the model's code each have their own
            raise cannot_load(judge, error) from None
        labels = model.config.num_labels
        if loading["missing_keys"] or labels not in (1, 2, judge.rubric.top_grade + 1):
            raise SetupError(
                f"{judge.model} is not a cross-encoder that scores relevance. Choose one such as "
                "cross-encoder/ms-marco-MiniLM-L6-v2."
            )
        self._model = model.to(self._device).eval()
        positions = getattr(model.config, "max_position_embeddings", math.inf)
        self._window = int(min(judge.window, self._tokenizer.model_max_length, positions))

    async def ready(self) -> None:
        return None

    async def call(self, query: str, title: str, text: str, timeout: float) -> Reply | Fault:
        future: asyncio.Future[Reply | Fault] = asyncio.get_running_loop().create_future()
        self._waiting.append((query, f"{title}\n{text}" if title else text, future))
        if self._scoring is None or self._scoring.done():
            self._scoring = asyncio.create_task(self._score_waiting())
        return await future

    async def _score_waiting(self) -> None:
        most = 512 if self._device == "cuda" else 64
        while batch := self._waiting[:most]:
            del self._waiting[:most]
            results: list[Reply | Fault] = []
            try:
                results += await asyncio.to_thread(self._grade, [pair[:2] for pair in batch])
            except Exception as error:  # the tokenizer raises just that, and calls are waiting
                message = f"{self.judge.model} failed on {self._device}: {str(error)[:300]}"
                results += [Fault("stop", message)] * len(batch)
            for (_, _, future), result in zip(batch, results, strict=True):
                if not future.done():
                    future.set_result(result)

    def _grade(self, pairs: list[tuple[str, str]]) -> list[Reply]:
        windows = [self._windows(query, text) for query, text in pairs]
        logits = iter(self._logits([window for own in windows for window in own]))
        replies = []
        for own in windows:
            graded = [self._reading(next(logits)) for _ in own]
            if not own:
                reply = failed("context", f"The query fills judges.{self.judge.name}.window.")
            elif any(math.isnan(score) for _, score in graded):
                reply = failed("malformed", "The model's score is not a number.")
            else:
                grade, score = max(graded)
                reply = Reply(grade, score=score, windows=len(own))
            reply.usage = Usage(sum(len(window["input_ids"]) for window in own))
            reply.model, reply.revision = self.judge.pin.snapshot, self._revision
            replies.append(reply)
        return replies

    def _windows(self, query: str, text: str) -> list[dict[str, list[int]]]:
        """The query with each stretch of the text; none if the query leaves no room."""
        whole = self._tokenizer([query], [text], split_special_tokens=True, verbose=False)
        columns = {name: values[0] for name, values in whole.items()}
        if len(columns["input_ids"]) <= self._window:
            return [columns]
        body = [at for at, part in enumerate(whole.sequence_ids(0)) if part == 1]
        room = self._window - (len(columns["input_ids"]) - len(body))
        if room < self._window // 8:
            return []
        first, end = body[0], body[-1] + 1
        return [
            {name: ids[:first] + ids[start:stop] + ids[end:] for name, ids in columns.items()}
            for span in spans(len(body), room)
            for start, stop in [(first + span.start, first + span.stop)]
        ]

    def _logits(self, windows: list[dict[str, list[int]]]) -> list[list[float]]:
        # Windows of like length go together, so that little is spent on padding.
        order = sorted(range(len(windows)), key=lambda at: -len(windows[at]["input_ids"]))
        logits: list[Any] = [None] * len(windows)
        while order:
            size = max(1, self._batch_tokens // len(windows[order[0]]["input_ids"]))
            batch, order = order[:size], order[size:]
            inputs = self._tokenizer.pad([windows[at] for at in batch], return_tensors="pt")
            with torch.inference_mode():
                rows = self._model(**inputs.to(self._device)).logits.tolist()
            for at, row in zip(batch, rows, strict=True):
                logits[at] = row
        return logits

    def _reading(self, logits: list[float]) -> tuple[int, float]:
        """A grade and a score. A head with a label for each grade needs no cuts."""
        score = logits[0] if len(logits) == 1 else logits[-1] - logits[0]
        if len(logits) > 2:
            return logits.index(max(logits)), score
        return bisect_right(self.judge.cuts, score), score

    async def retires(self) -> None:
        return None

    async def close(self) -> None:
        self._waiting.clear()
