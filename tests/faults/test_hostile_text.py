"""Every text argument carries text that means something to a query, a URL, a page, a log or a spreadsheet."""

import csv
import io
import re
from urllib.parse import unquote

import pytest
from selectolax.lexbor import LexborHTMLParser

from tests.faults.planting import text_arguments
from tests.faults.rehearsal import TOOLS, each_of
from tests.faults.traces import all_pages, exported

# Each ends in MARK, which must never be found outside the literal that the text was put in.
MARK = "zqz"
TEXTS = [
    f"it's \"so\" \\' OR {MARK}",
    f"a] = 1 OR [{MARK}",
    f"<script>{MARK}</script>",
    f"../../{MARK}",
    f"a%2F..%2F{{0}}{MARK}",
    f"a?{MARK}=1&{MARK}=2#{MARK}",
    f"a\r\n{MARK}: 1\n{MARK}",
    f"=1+1;@{MARK}",
    f"a\0\x1b[2J\x9b\u202e{MARK}",
    f"Đóng gói → 完了 ✅ {MARK}",
    f"\ud83d{MARK}",
    "²",
]
TEXTS.append("".join(TEXTS[7::-1] + TEXTS[8:10]))
OWN_LANGUAGE = {("list_work_items", "wiql"), ("save_query", "wiql"), ("ado_api_request", "query")}
LOG_LINE = re.compile(r"\d{4}-\S+Z [A-Z]{3} \d+ [^\x00-\x1f\x7f-\x9f\u202e]*")
SINGLE_QUOTED = r"'(?:[^']|'')*'|\[[^\[\]]*\]"
DOUBLE_QUOTED = r'"(?:[^"\\]|\\.)*"'


@each_of(TOOLS)
def test_text_stays_text(rehearsal, log, request):
    cases = [(name, put, text) for name, put in text_arguments(rehearsal) for text in TEXTS]

    for name, put, text in rehearsal.some("hostile arguments", cases, 5):
        result = rehearsal.try_with(name, put(text))
        rehearsal.expect(not result.crashed, name, ascii(text), ascii(result.text))
        for sent in rehearsal.sandbox.requests:
            for escape in escapes(sent, name) if (rehearsal.tool.name, name) not in OWN_LANGUAGE else ():
                rehearsal.expect(False, name, ascii(text), f"escaped into {escape!a}")

    for line in log.read_bytes().decode().split("\n")[:-1] if cases else ():
        rehearsal.expect(LOG_LINE.fullmatch(line), "log", ascii(line))
    for page in all_pages(request):
        assert not any(MARK in script.text() for script in LexborHTMLParser(page).css("script"))
    assert not any(re.match(r"\s*[=+@-]", cell) for row in csv.reader(io.StringIO(exported())) for cell in row)
    rehearsal.conclude()


def escapes(sent, argument):
    if ".." in re.split(r"[/\\]", unquote(sent.path)):
        yield sent.path
    yield from (name for name in [*sent.query, *sent.headers] if MARK in name)
    texts = [*sent.query.items(), *strings_in(sent.body)]
    languages = {"query": SINGLE_QUOTED, "wiql": SINGLE_QUOTED, "$search": DOUBLE_QUOTED}
    if sent.path.startswith("/v1.0/"):  # Elsewhere it is a plain word to look for.
        languages["$filter"] = SINGLE_QUOTED
    if argument != "query":  # The words of a search are the caller's own KQL.
        languages["queryString"] = r'"[^"]*"|\S+:\S+'
    for name, text in texts:
        if name in languages and MARK in re.sub(languages[name], "", text):
            yield text
        is_markup = re.match(r"<(?!script)", text) or (name == "content" and sent.path.startswith("/v1.0/"))
        if is_markup and "<script>" in text:
            yield text


def strings_in(value, name=""):
    if isinstance(value, str):
        yield name, value
    for key, item in value.items() if isinstance(value, dict) else ():
        yield from strings_in(item, key)
    for item in value if isinstance(value, list) else ():
        yield from strings_in(item, name)


@pytest.mark.parametrize("tool", ["finish_write", "undo_write"])
def test_text_is_never_taken_for_a_write(call, open_gates, tool):
    assert all("There is no write" in call.fails(tool, write=text) for text in TEXTS if "\ud83d" not in text)
