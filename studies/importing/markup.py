"""The words of a document: plain text, HTML or RTF."""

import re
from html.parser import HTMLParser

from bs4.dammit import UnicodeDammit
from striprtf.striprtf import font_table_group, rtf_to_text

# In the order tried, after a byte-order mark.
ENCODINGS = ["utf-8", "cp1252"]
# Python's other codecs. Punycode takes quadratic time, and the rest garble a note.
_NOT_CHARACTER_SETS = {
    *("punycode", "idna", "unicodeescape", "rawunicodeescape", "undefined"),
    *("base64", "bz2", "hex", "quopri", "rot13", "uu", "zlib"),
}

_BINARY = (
    b"%PDF",
    b"PK\x03\x04",
    b"\xd0\xcf\x11\xe0",
    b"\x89PNG",
    b"\xff\xd8\xff",
    b"II*\0",
    b"MM\0*",
)
_HTML_START = re.compile(r"\s{0,99}(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html)\b", re.IGNORECASE)
_RTF_START = re.compile(r"\s{0,99}\{\\rtf")
_CONTROL = re.compile(r"[\0-\x08\x0e-\x1a]")
_PICTURE = re.compile(r"<(?:img|embed|object|iframe)\b|\\pict\b", re.IGNORECASE)
# As in "Na<130" or "size <? cyst": the parser would take all up to the next > for a tag.
_NOT_A_TAG = re.compile(
    r"<(?!!--|!\[(?:if|else|endif)\b[^<>\]]*+\]>|[!?/]?(?-i:[a-zA-Z])[\w:-]*+(?:[\s/][^<>]*+)?>)",
    re.IGNORECASE,
)
_RTF_BINARY = re.compile(r"(?<!\\)\\bin(\d+) ?")
_RTF_FONT = re.compile(r"\\f(\d++)(?:(?!\\f\d)[^;])*?\\fcharset(\d+)")
_RTF_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
# Without these words around it, the text of a text box is read like any other.
_RTF_TEXT_BOX = re.compile(r"\\\*\\shpinst\b ?|\\shp(?:txt)?\b ?")
_GAPS = {
    **dict.fromkeys(["td", "th"], " "),
    **dict.fromkeys(["div", "li", "tr", "dt", "dd", "caption"], "\n"),
    **dict.fromkeys(["p", "ul", "ol", "dl", "table", "pre", "hr", "blockquote"], "\n\n"),
    **dict.fromkeys(["section", "article", "h1", "h2", "h3", "h4", "h5", "h6"], "\n\n"),
}


class Unreadable(Exception):
    """Why a note's text cannot be had, in a few words."""


def decoded(data: bytes, charset: str | None = None) -> str:
    # The decoder finds a codec however its name is punctuated.
    if charset and re.sub("[^a-z0-9]", "", charset.lower()) in _NOT_CHARACTER_SETS:
        raise Unreadable("its charset is not a character set")
    text = ""
    if not data.startswith(_BINARY):
        known = [charset] if charset else []
        text = UnicodeDammit(data, known, user_encodings=ENCODINGS).unicode_markup or ""
    start = text[:2000].rstrip("\0")
    if data.startswith(_BINARY) or len(_CONTROL.findall(start)) > max(2, len(start) / 20):
        raise Unreadable("not text, HTML or RTF")
    return whole_characters(text) if charset else text  # UTF-7 can hold half a character


def whole_characters(text: str) -> str:
    """RTF and JSON write an emoji as two halves, and a cut can leave one half alone."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class _Words(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._gap, self._hidden, self._as_typed = "", False, False

    def _edge(self, tag: str, *, opening: bool) -> None:
        if tag in ("script", "style", "title"):
            self._hidden = opening
        self._as_typed = opening if tag == "pre" else self._as_typed
        self._gap = max(self._gap, _GAPS.get(tag, ""), key=lambda gap: (gap.count("\n"), gap))

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag == "br":
            self._gap = "\n\n" if "\n" in self._gap else "\n"
        self._edge(tag, opening=True)

    def handle_endtag(self, tag: str) -> None:
        self._edge(tag, opening=False)

    def close(self) -> None:
        super().close()
        if self._hidden:
            raise ValueError("A title, style or script runs on to the end, and hides the note.")

    def handle_data(self, data: str) -> None:
        if self._hidden:
            return
        words = data if self._as_typed else " ".join(data.split())
        if words != data and data[0].isspace():
            self._gap = self._gap or " "
        if words:
            self.parts += [self._gap if self.parts else "", words]
            self._gap = " " if words != data and data[-1].isspace() else ""


def _html_words(document: str) -> str:
    # A comment that is never closed is text. The parser would seek the end of each anew.
    words, (closed, end, rest) = _Words(), document.rpartition("-->")
    words.feed(_NOT_A_TAG.sub("&lt;", closed + end + rest.replace("<!--", "&lt;!--")))
    words.close()
    return "".join(words.parts)


def _without_binary(rtf: str) -> str:
    """A picture's bytes may look like braces."""
    parts, start = [], 0
    while binary := _RTF_BINARY.search(rtf, start):
        parts.append(rtf[start : binary.start()])
        start = min(len(rtf), binary.end() + int(binary[1]))
    return "{}".join([*parts, rtf[start:]])


def _converted(rtf: str) -> str:
    """The converter's patterns for fonts and links take cubic time, so it gets neither as is."""
    if table := font_table_group(rtf):
        fonts = "".join(rf"\f{n}\fcharset{charset} A;" for n, charset in _RTF_FONT.findall(table))
        rtf = rtf.replace(table, rf"{{\fonttbl{fonts}}}", 1)
    rtf = _RTF_TEXT_BOX.sub("", rtf).replace("{\\field{", "{\\field {")
    words: str = rtf_to_text(rtf, errors="replace")
    return words


def _rtf_words(text: str) -> str:
    """The converter stops at a document's end, so what follows is taken apart first."""
    text, parts, start, depth = _without_binary(text), [], 0, 0
    for brace in _RTF_BRACE.finditer(text):
        if brace[0] == "{" and (depth or text.startswith("{\\rtf", brace.start())):
            if not depth:
                parts.append(text[start : brace.start()])
                start = brace.start()
            depth += 1
        elif brace[0] == "}" and depth:
            depth -= 1
            if not depth:
                parts.append(_converted(text[start : brace.end()]))
                start = brace.end()
    if depth:
        raise ValueError
    return whole_characters("\n\n".join(p for p in [*parts, text[start:]] if p.strip()))


def plain_text(text: str, *, is_html: bool = False) -> str:
    """A whole HTML or RTF document gives its words. Any other text stays as it is."""
    is_rtf = _RTF_START.match(text)
    if not (is_rtf or is_html or _HTML_START.match(text)):
        return text
    try:
        words = _rtf_words(text) if is_rtf else _html_words(text)
    except (ValueError, LookupError, TypeError, AssertionError, OverflowError):
        raise Unreadable("damaged HTML or RTF") from None
    if not words.strip() and _PICTURE.search(text):
        raise Unreadable("only a picture")
    return words
