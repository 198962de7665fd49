"""Text that goes into Markdown stays text."""

from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from evalcluster.display import markdown

WORD_JOINER = "\u2060"  # invisible; it keeps a web address from becoming a link


@given(st.text("ab1 .|\\`*_[]()<>&;#@:/~$!-+=\n\x1b한", min_size=1).filter(str.strip))
@example("1. www.example.com")
def test_any_text_reads_as_itself_in_a_paragraph_and_in_a_table(text):
    expected = text.replace("\x1b", r"\x1b").replace("\n", r"\n").strip()
    for source in (markdown.escaped(text), markdown.table([text], [])):
        blocks = MarkdownIt().enable(["table", "strikethrough"]).parse(source)
        ((token,),) = (block.children for block in blocks if block.children)
        assert (token.type, token.content.replace(WORD_JOINER, "")) == ("text", expected)
