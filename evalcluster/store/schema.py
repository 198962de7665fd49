"""The columns of the store's tables. Columns may be added, but none is ever changed."""

import pyarrow as pa

# These columns and the checkpoint make up a judgment's key.
HASHES = ["query_hash", "doc_hash"]

# Judgments and failures both begin with the row's id and the pair...
_PAIR_COLUMNS = [(name, pa.string()) for name in ("id", *HASHES, "query_id", "doc_id")]
# ...and end with the calls that were made for it.
_CALL_COLUMNS = [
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
        *_PAIR_COLUMNS,
        ("grade", pa.int8()),
        ("probabilities", pa.list_(pa.float32())),
        ("score", pa.float32()),
        ("reasoning", pa.string()),
        *_CALL_COLUMNS,
    ]
)
FAILURES = pa.schema(
    [
        *_PAIR_COLUMNS,
        ("kind", pa.string()),
        ("message", pa.string()),
        ("raw", pa.string()),
        *_CALL_COLUMNS,
    ]
)
TEXTS = pa.schema([(name, pa.string()) for name in ("hash", "title", "text")])

TABLES = {"judgments": JUDGMENTS, "failures": FAILURES, "texts": TEXTS}
