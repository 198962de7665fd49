"""Prints the number of o200k tokens in the JSON list of texts on standard input."""

import json
import sys

import tiktoken

encode = tiktoken.get_encoding("o200k_base").encode
print(sum(len(encode(text)) for text in json.load(sys.stdin)))
