"""The adapter for the `local` judge: a Hugging Face cross-encoder that runs in the worker."""

import asyncio
import math
from bisect import bisect_right
from typing import Any, NamedTuple

from evalcluster.errors import SetupError
from evalcluster.judges.judge import Judge
from evalcluster.judges.prices import Usage
from evalcluster.judges.replies import Fault, Reply, failed
from evalcluster.judges.weights import load_error, revision_of
from evalcluster.judges.windows import spans

try:
    import torch
    import transformers
except ImportError as error:
    raise SetupError(
        f"The local judge needs {error.name}. Install evalcluster with its `local` extra: "
        "pip install '.[local]' in a clone."
    ) from None

# How many waiting calls are taken at once, by device.
_PAIRS_PER_BATCH = {"cpu": 64, "cuda": 512}
# How many tokens go through the model at once. Few stay in a CPU's cache, and a GPU wants many.
_TOKENS_PER_PASS = {"cpu": 1_024, "cuda": 32_768}

# The model's input for one window: `input_ids`, `attention_mask` and the like.
_Encoding = dict[str, list[int]]


class _WaitingCall(NamedTuple):
    query: str
    document: str
    outcome: asyncio.Future[Reply | Fault]


class CrossEncoderAdapter:
    """Grades pairs with a cross-encoder. Calls that are waiting together are scored as a batch."""

    down: str | None = None

    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self.limits: dict[str, float] = {}
        self._waiting: list[_WaitingCall] = []
        self._scoring_task: asyncio.Task[None] | None = None
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._revision = revision_of(judge)
        self._tokenizer, model = _load_model(judge, self._revision)
        self._model = model.to(self._device).eval()
        max_positions = getattr(model.config, "max_position_embeddings", math.inf)
        self._window = int(min(judge.window, self._tokenizer.model_max_length, max_positions))

    async def ready(self) -> None:
        return None

    async def call(self, query: str, title: str, text: str, timeout: float) -> Reply | Fault:
        """Queues a pair, and returns its reply once its batch is scored. There is no timeout."""
        outcome: asyncio.Future[Reply | Fault] = asyncio.get_running_loop().create_future()
        document = f"{title}\n{text}" if title else text
        self._waiting.append(_WaitingCall(query, document, outcome))
        if self._scoring_task is None or self._scoring_task.done():
            self._scoring_task = asyncio.create_task(self._score_waiting_calls())
        return await outcome

    async def _score_waiting_calls(self) -> None:
        """Scores batches in a thread, until no call is waiting."""
        batch_size = _PAIRS_PER_BATCH[self._device]
        while batch := self._waiting[:batch_size]:
            del self._waiting[:batch_size]
            outcomes: list[Reply | Fault]
            try:
                outcomes = list(await asyncio.to_thread(self._grade_batch, batch))
            except Exception as error:  # the tokenizer raises plain Exception, and calls would hang
                message = f"{self.judge.model} failed on {self._device}: {str(error)[:300]}"
                outcomes = [Fault("stop", message)] * len(batch)
            for call, outcome in zip(batch, outcomes, strict=True):
                if not call.outcome.done():  # it may have been cancelled
                    call.outcome.set_result(outcome)

    def _grade_batch(self, batch: list[_WaitingCall]) -> list[Reply]:
        """Returns a reply for each call, from one run of the model over all their windows."""
        windows_by_call = [self._encode_windows(call.query, call.document) for call in batch]
        all_windows = [window for windows in windows_by_call for window in windows]
        all_logits = iter(self._compute_logits(all_windows))
        replies = []
        for windows in windows_by_call:
            reply = self._best_window_reply([next(all_logits) for _ in windows])
            reply.usage = Usage(input=sum(len(window["input_ids"]) for window in windows))
            reply.model = self.judge.pin.snapshot
            reply.revision = self._revision
            replies.append(reply)
        return replies

    def _encode_windows(self, query: str, document: str) -> list[_Encoding]:
        """Returns the query joined with each window of the document.

        Returns no windows if the query leaves the document less than an eighth of the length.
        """
        encoded = self._tokenizer([query], [document], split_special_tokens=True, verbose=False)
        pair: _Encoding = {name: rows[0] for name, rows in encoded.items()}
        if len(pair["input_ids"]) <= self._window:
            return [pair]
        document_positions = [
            position for position, sequence in enumerate(encoded.sequence_ids(0)) if sequence == 1
        ]
        other_tokens = len(pair["input_ids"]) - len(document_positions)
        available_tokens = self._window - other_tokens
        if available_tokens < self._window // 8:
            return []
        start = document_positions[0]
        end = document_positions[-1] + 1
        windows = []
        for span in spans(len(document_positions), available_tokens):
            kept = slice(start + span.start, start + span.stop)
            windows.append(
                {name: ids[:start] + ids[kept] + ids[end:] for name, ids in pair.items()}
            )
        return windows

    def _compute_logits(self, windows: list[_Encoding]) -> list[list[float]]:
        """Returns the model's output for each window, in the order given."""
        # Windows of similar length go through the model together, so that little is padding.
        lengths = [len(window["input_ids"]) for window in windows]
        remaining = sorted(range(len(windows)), key=lambda index: -lengths[index])
        logits: list[Any] = [None] * len(windows)
        while remaining:
            count = max(1, _TOKENS_PER_PASS[self._device] // lengths[remaining[0]])
            indices, remaining = remaining[:count], remaining[count:]
            inputs = self._tokenizer.pad([windows[index] for index in indices], return_tensors="pt")
            with torch.inference_mode():
                rows = self._model(**inputs.to(self._device)).logits.tolist()
            for index, row in zip(indices, rows, strict=True):
                logits[index] = row
        return logits

    def _best_window_reply(self, logits_by_window: list[list[float]]) -> Reply:
        """Returns a pair's reply: the grade and score of its best window, or a failure."""
        if not logits_by_window:
            return failed("context", f"The query fills judges.{self.judge.name}.window.")
        graded = [self._grade_and_score(logits) for logits in logits_by_window]
        if any(math.isnan(score) for _, score in graded):
            return failed("malformed", "The model's score is not a number.")
        grade, score = max(graded)
        return Reply(grade, score=score, windows=len(graded))

    def _grade_and_score(self, logits: list[float]) -> tuple[int, float]:
        """Returns one window's grade and score.

        A model with an output for each grade picks the grade itself. Otherwise `cuts` decide it.
        """
        score = logits[0] if len(logits) == 1 else logits[-1] - logits[0]
        if len(logits) > 2:
            return logits.index(max(logits)), score
        return bisect_right(self.judge.cuts, score), score

    async def retires(self) -> None:
        return None

    async def close(self) -> None:
        self._waiting.clear()


def _load_model(judge: Judge, revision: str) -> tuple[Any, Any]:
    """Returns the judge's tokenizer and model. Raises if the model is not a cross-encoder."""
    options = {"revision": revision, "trust_remote_code": False}
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(judge.model, **options)
        # 32 bits everywhere, so that the device does not decide a grade.
        model, loading_info = transformers.AutoModelForSequenceClassification.from_pretrained(
            judge.model, dtype=torch.float32, output_loading_info=True, **options
        )
    except Exception as error:  # the hub, the files and the model's code each raise their own types
        raise load_error(judge, error) from None
    usable_output_counts = (1, 2, judge.rubric.top_grade + 1)
    if loading_info["missing_keys"] or model.config.num_labels not in usable_output_counts:
        raise SetupError(
            f"{judge.model} is not a cross-encoder that scores relevance. Choose one such as "
            "cross-encoder/ms-marco-MiniLM-L6-v2."
        )
    return tokenizer, model
