"""HTML and Markdown as the text that a reader sees."""

import re

from cmarkgfm import Options, markdown_to_html_with_extensions
from lxml import etree  # pyright: ignore[reportAttributeAccessIssue]
from lxml.html.defs import block_tags, tags

READ_CHARACTERS = 100_000  # of one text
BLOCKS = {*block_tags} - {"del", "ins"} | {
    "br",
    "section",
    "article",
    "aside",
    "details",
    "summary",
    "figure",
    "figcaption",
}
UNSEEN = {"script", "style"}

_MAY_BE_MARKUP = re.compile(r"[<>&*_`#\[|~\\]")
_TAGS = "|".join({*tags, *BLOCKS, "o:p"})
_TAG = rf"""(?:/?(?:{_TAGS})(?:\s*/?>|\s+[\w-]+=)|[a-z][\w:-]*\s+[\w-]+=["']|!--|!doctype|https?:)"""
# In a clinic these signs are no markup: ALT <ULN, >65 years, HLA-B*57:01, ~5 to ~9 days, [Na]: 118.
_CLINICAL_SIGN = re.compile(
    rf"<(?!{_TAG})|^>(?==| ?\d)|(?<=\w)\*(?=\w)|~(?=\d)|^\[(?=[^]\n]{{1,99}}\]:(?!\s*(?:http|/)))",
    re.IGNORECASE | re.MULTILINE,
)
_HIDDEN = {
    sign: chr(0xF0000 + ord(sign)) for sign in "<>*~["
}  # as private characters, while Markdown is read
_SHOWN = {ord(hidden): sign for sign, hidden in _HIDDEN.items()}
_INDENT = re.compile(r"^[ \t]+", re.MULTILINE)  # or Markdown would take indented HTML for code


def plain_text(text: str) -> str:
    """Of HTML, Markdown or both. Plain text stays as it is."""
    text = text[:READ_CHARACTERS]
    if not _MAY_BE_MARKUP.search(text):
        return text
    markdown = _CLINICAL_SIGN.sub(lambda sign: _HIDDEN[sign[0]], _INDENT.sub("", text))
    # "Unsafe" passes HTML on to the next step. Nothing of it is ever shown.
    html = markdown_to_html_with_extensions(markdown, Options.CMARK_OPT_UNSAFE, ["table", "strikethrough"])
    return text_of_html(html).translate(_SHOWN)


def text_of_html(html: str) -> str:
    """With a line for each block."""
    parser = etree.HTMLParser(target=_Text(), huge_tree=True)
    parser.feed(f"<body>{html}")  # without an element, lxml refuses an empty text
    return parser.close()


class _Text:
    """A target for lxml's parser."""

    def __init__(self) -> None:
        self._pieces, self._is_seen = list[str](), True

    def start(self, tag: str, attributes: object) -> None:
        self.end(tag)
        self._is_seen = tag not in UNSEEN
        if tag == "sup":  # or ten to the ninth would be 109
            self._pieces.append("^")

    def end(self, tag: str) -> None:
        self._is_seen = True
        if tag in BLOCKS:
            self._pieces.append("\n")

    def data(self, text: str) -> None:
        if self._is_seen:
            self._pieces.append(text)

    def close(self) -> str:
        return "\n".join(filter(None, map(str.strip, "".join(self._pieces).splitlines())))
