"""TREC topics, in SGML or XML, as records."""

import html
import re
from collections.abc import Iterator
from xml.etree import ElementTree

from evalcluster.errors import SetupError
from evalcluster.inputs.sources import Source

# The tags that TREC's tracks have used. Those of CLEF start with a language, as in <en-title>.
_KNOWN_TAGS = r"num|title|desc|narr|head|dom|smry|con|fac|nat|def|time|query|querytime|[a-z]{2}-\w+"
_FIELD_LABEL = re.compile(r"(?i)^(number|topic|description|narrative|domain|summary):\s*")

Topics = Iterator[tuple[int, dict[str, str]]]  # where each topic is, and its fields


def is_topics(start: str) -> bool:
    """Returns whether a file of queries starts with a tag."""
    return bool(re.match(r"\s*<[?!\w][^\t\n]*>", start))


def read_topics(source: Source, text: str) -> Topics:
    if re.search(r"(?i)<top>", text):
        return _read_sgml(source, text)
    return _read_xml(source, text)


def _read_sgml(source: Source, text: str) -> Topics:
    """Yields each <top>, with its line."""
    preamble, *topics = re.split(r"(?i)<top>", text)
    line = preamble.count("\n") + 1
    for topic in topics:
        body, *after_end_tags = re.split(r"(?i)</top>", topic)
        if len(after_end_tags) != 1:
            raise SetupError(f"{source.at(line)}: this <top> needs one </top>. Was it cut off?")
        fields = _sgml_fields(body)
        if not fields.get("num"):
            raise SetupError(f"{source.at(line)}: this topic has no <num>. Add one.")
        fields["num"] = re.sub(r"^0+(?=\d+$)", "", fields["num"])  # qrels spell topic 051 as 51
        yield line, fields
        line += topic.count("\n")


def _sgml_fields(body: str) -> dict[str, str]:
    """Returns a topic's fields by their tags.

    End tags are optional. A tag that starts a line opens a field whatever its name; elsewhere
    only a known tag does, since a text may hold words in angle brackets.
    """
    parts = re.split(rf"(?im)<(/?(?:{_KNOWN_TAGS})|/\w+)>|^[ \t]*<(\w+)>", body)
    fields = {}
    for known_tag, other_tag, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        tag = known_tag or other_tag
        if not tag.startswith("/"):
            fields[tag.lower()] = _FIELD_LABEL.sub("", _single_spaced(html.unescape(text)))
    return fields


def _read_xml(source: Source, text: str) -> Topics:
    """Yields the attributes and children of each topic, with its position."""
    if "<!ENTITY" in text:  # a few nested entities can expand to gigabytes
        raise SetupError(f"{source.shown}: declares entities, which are not read. Remove them.")
    try:
        root = ElementTree.fromstring(text.strip())
    except ElementTree.ParseError as error:
        raise SetupError(f"{source.shown}: not valid XML ({error}).") from None
    topics = [root] if root.tag == "topic" else root.findall("{*}topic") or list(root)
    for position, topic in enumerate(topics, 1):
        # A tag's namespace comes before it, in braces.
        elements = {child.tag.rpartition("}")[2]: child for child in topic} or {"text": topic}
        fields = {
            name: _single_spaced("".join(element.itertext())) for name, element in elements.items()
        }
        yield position, topic.attrib | fields


def _single_spaced(text: str) -> str:
    return " ".join(text.split())
