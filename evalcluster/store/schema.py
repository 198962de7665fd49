"""The columns of the store's tables. Columns may be added; none is ever changed."""

import pyarrow as pa

HASHES = ["query_hash", "doc_hash"]  # with the checkpoint, a judgment's key

_PAIR = [(name, pa.string()) for name in ("id", *HASHES, "query_id", "doc_id")]
_CALL = [
    ("model", pa.string()),
    ("windows", pa.int32()),
    ("input_tokens", pa.int64()),
    ("cached_tokens", pa.int64()),
    ("output_tokens", pa.int64()),
    ("cost_usd", pa.float64()),
    ("job", pa.string()),
    ("judged_at", pa.timestamp("us", "UTC")),
]

JUDGMENTS = pa.schema(
    [
        *_PAIR,
        ("grade", pa.int8()),
        ("probabilities", pa.list_(pa.float32())),
        ("score", pa.float32()),
        ("reasoning", pa.string()),
        *_CALL,
    ]
)
FAILURES = pa.schema([*_PAIR, *((n, pa.string()) for n in ("kind", "message", "raw")), *_CALL])
TEXTS = pa.schema([(name, pa.string()) for name in ("hash", "title", "text")])

TABLES = {"judgments": JUDGMENTS, "failures": FAILURES, "texts": TEXTS}
