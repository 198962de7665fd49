"""TREC topics, in SGML or XML, as records."""

import html
import re
from collections.abc import Iterator
from xml.etree import ElementTree

from evalcluster.errors import SetupError
from evalcluster.inputs.sources import Source

_FIELDS = r"num|title|desc|narr|head|dom|smry|con|fac|nat|def|time|query|querytime|[a-z]{2}-\w+"
_LEAD = re.compile(r"(?i)^(number|topic|description|narrative|domain|summary):\s*")

Topics = Iterator[tuple[int, dict[str, str]]]


def is_topics(start: str) -> bool:
    return bool(re.match(r"\s*<[?!\w][^\t\n]*>", start))


def read_topics(source: Source, text: str) -> Topics:
    return _sgml(source, text) if re.search(r"(?i)<top>", text) else _xml(source, text)


def _sgml(source: Source, text: str) -> Topics:
    before, *topics = re.split(r"(?i)<top>", text)
    line = before.count("\n") + 1
    for topic in topics:
        body, *after = re.split(r"(?i)</top>", topic)
        if len(after) != 1:
            raise SetupError(f"{source.at(line)}: this <top> needs one </top>. Was it cut off?")
        # End tags are optional. A tag that starts a line is a field whatever its name.
        parts = re.split(rf"(?im)<(/?(?:{_FIELDS})|/\w+)>|^[ \t]*<(\w+)>", body)
        fields = {
            (known or other).lower(): _LEAD.sub("", " ".join(html.unescape(value).split()))
            for known, other, value in zip(parts[1::3], parts[2::3], parts[3::3], strict=True)
            if not (known or other).startswith("/")
        }
        if not fields.get("num"):
            raise SetupError(f"{source.at(line)}: this topic has no <num>. Add one.")
        fields["num"] = re.sub(r"^0+(?=\d+$)", "", fields["num"])  # qrels spell topic 051 as 51
        yield line, fields
        line += topic.count("\n")


def _xml(source: Source, text: str) -> Topics:
    if "<!ENTITY" in text:
        raise SetupError(f"{source.shown}: declares entities, which are not read. Remove them.")
    try:
        root = ElementTree.fromstring(text.strip())
    except ElementTree.ParseError as error:
        raise SetupError(f"{source.shown}: not valid XML ({error}).") from None
    topics = [root] if root.tag == "topic" else root.findall("{*}topic") or list(root)
    for number, topic in enumerate(topics, 1):
        texts = [(child.tag, child) for child in topic] or [("text", topic)]
        fields = {
            tag.rpartition("}")[2]: " ".join("".join(e.itertext()).split()) for tag, e in texts
        }
        yield number, topic.attrib | fields
