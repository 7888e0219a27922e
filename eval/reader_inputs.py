"""An input of any size for each reader. To add a format, write its function and list it in `FORMATS`."""

import base64
import bz2
import csv
import gzip
import io
import itertools
import json
import lzma
import random
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from html import escape
from pathlib import Path
from typing import Any

from long_threads import STARTER
from predicting import Record, read_records

Writer = Callable[[Path, int], None]
HEADER = ["thread_id", "title", "author", "text"]


def threads() -> Iterator[Record]:
    """Without end, and numbered from 1."""
    starter = [thread for file in sorted(STARTER.glob("*.jsonl")) for thread in read_records(file)]
    rng = random.Random(0)
    for number in itertools.count(1):
        thread = rng.choice(starter)
        posts = [post | {"text": f"{post['text']} Run {number}."} for post in thread["posts"]]
        yield thread | {"id": number, "posts": posts}


def posts() -> Iterator[Record]:
    """Of one thread without end."""
    every = (post for thread in threads() for post in thread["posts"])
    return (post | {"number": number} for number, post in enumerate(every, 1))


def within(size: int, items: Iterable[Any], length: Callable[[Any], int] = len) -> Iterator[Any]:
    for item in items:
        yield item
        size -= length(item)
        if size <= 0:
            return


def text(pieces: Callable[[], Iterable[str]], head: str = "", between: str = "", tail: str = "") -> Writer:
    def write(path: Path, size: int) -> None:
        with path.open("w", encoding="utf-8", newline="") as file:
            file.write(head)
            file.writelines(between * (index > 0) + piece for index, piece in enumerate(within(size, pieces())))
            file.write(tail)

    return write


def each_thread(show: Callable[[Record], str], head: str = "", between: str = "", tail: str = "") -> Writer:
    return text(lambda: map(show, threads()), head, between, tail)


def each_post(show: Callable[[Record], str], head: str = "", tail: str = "") -> Writer:
    return text(lambda: map(show, posts()), head, tail=tail)


def json_array(record: Callable[[Record], Any], head: str = "[", tail: str = "]") -> Writer:
    return each_thread(lambda thread: json.dumps(record(thread)), head, ",\n", tail)


def rows() -> Iterator[list[str]]:
    return ([str(t["id"]), t["title"], post["author"], post["text"]] for t in threads() for post in t["posts"])


def rows_within(size: int) -> Iterator[list[str]]:
    return within(size, rows(), lambda row: sum(map(len, row)))


def csv_line(row: list[str]) -> str:
    csv.writer(line := io.StringIO()).writerow(row)
    return line.getvalue()


def one_line(words: str) -> str:
    return " ".join(words.split())


def example(thread: Record, between: str) -> str:
    return thread["labels"]["cause"] + between + one_line(thread["posts"][0]["text"]).replace('"', "'") + "\n"


def paragraph(post: Record) -> str:
    return f"<p>{escape(post['text'])}</p>"


def markdown_row(row: list[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|").replace("\n", "<br>") for cell in row) + " |\n"


def discourse_topic(thread: Record) -> Record:
    stream = [{"post_number": p["number"], "username": p["author"], "cooked": paragraph(p)} for p in thread["posts"]]
    return {"id": thread["id"], "title": thread["title"], "post_stream": {"posts": stream}}


def discourse_raw(post: Record) -> str:
    return f"{post['author']} | 2024-03-13 09:30:00 UTC | #{post['number']}\n\n{post['text']}\n\n{'-' * 25}\n\n"


def discourse_html(post: Record) -> str:
    return f'<div id="post_{post["number"]}"><div class="post">{paragraph(post)}</div></div>\n'


def github_issue(thread: Record) -> Record:
    question, *replies = ({"author": {"login": post["author"]}, "body": post["text"]} for post in thread["posts"])
    return question | {"number": thread["id"], "title": thread["title"], "comments": replies}


def graphql_issue(thread: Record) -> Record:
    issue = github_issue(thread)
    return issue | {"comments": {"totalCount": len(issue["comments"]), "nodes": issue["comments"]}}


def jira_issue(thread: Record) -> Record:
    question, *replies = ({"author": {"name": post["author"]}, "body": post["text"]} for post in thread["posts"])
    fields = {"summary": thread["title"], "description": question["body"], "comment": {"comments": replies}}
    return {"key": f"ML-{thread['id']}", "fields": fields}


def jira_row(thread: Record) -> str:
    question, *replies = thread["posts"][:5]
    comments = [f"04/Mar/24 9:15 AM;{post['author']};{post['text']}" for post in replies]
    return csv_line([f"ML-{thread['id']}", thread["title"], question["text"], *comments, *[""] * (4 - len(replies))])


def reply_chain(thread: Record) -> str:
    first = thread["id"] * 100
    chain = ([str(first + at), str(first + at - 1) * (at > 0), p["text"]] for at, p in enumerate(thread["posts"]))
    return "".join(map(csv_line, chain))


def slack_messages(thread: Record) -> str:
    start = 1_700_000_000 + thread["id"]
    message = {"type": "message", "thread_ts": f"{start}.000001"}
    own = ({"ts": f"{start}.{p['number']:06}", "user": p["author"], "text": p["text"]} for p in thread["posts"])
    return ",\n".join(json.dumps(message | fields) for fields in own)


def labelling_task(thread: Record) -> Record:
    result = [{"value": {"choices": [thread["labels"]["cause"]]}}]
    return {"id": thread["id"], "annotations": [{"result": result}], "data": {"text": thread["posts"][0]["text"]}}


def pandas_columns(path: Path, size: int) -> None:
    columns = zip(HEADER, zip(*rows_within(size)))
    path.write_text(json.dumps({name: dict(enumerate(cells)) for name, cells in columns}))


def stack_question(thread: Record) -> Record:
    question, *answers = ({"owner": {"display_name": p["author"]}, "body": paragraph(p)} for p in thread["posts"])
    return question | {"question_id": thread["id"], "title": thread["title"], "answers": answers}


def stack_rows(thread: Record) -> str:
    first = thread["id"] * 100
    kinds = [f'PostTypeId="1" Title="{escape(thread["title"])}"', f'PostTypeId="2" ParentId="{first}"']
    row = '<row Id="{}" {} Body="{}" />\n'.format
    return "".join(row(first + at, kinds[at > 0], escape(paragraph(post))) for at, post in enumerate(thread["posts"]))


def stack_page(post: Record) -> str:
    verb = "asked" if post["number"] == 1 else "answered"
    return f"1\n\n{post['text']}\n\nShare\nFollow\n{verb} Mar 13, 2024 at 9:30\n{post['author']}\nAdd a comment\n"


def gh_view(thread: Record) -> str:
    question, *replies = thread["posts"]
    issue = f"title:\t{thread['title']}\nstate:\tOPEN\nnumber:\t{thread['id']}\n--\n{question['text']}\n"
    return issue + "".join(f"author:\t{p['author']}\nassociation:\tnone\n--\n{p['text']}\n--\n" for p in replies)


def notebook_cell(thread: Record) -> Record:
    image = base64.b64encode(random.Random(thread["id"]).randbytes(20_000)).decode()
    error = {"output_type": "error", "ename": "RuntimeError", "evalue": thread["title"], "traceback": []}
    outputs = [{"output_type": "display_data", "data": {"image/png": image}}, error]
    return {"cell_type": "code", "source": thread["posts"][0]["text"], "outputs": outputs}


def mails(thread: Record) -> str:
    """Each replies to the one before, and quotes it."""
    written, above = "", ""
    for number, post in enumerate(thread["posts"]):
        written += f"From a@example.org Fri Mar  1 10:00:00 2024\nFrom: {post['author']} <a@example.org>\n"
        written += f"Subject: {thread['title']}\nMessage-ID: <{thread['id']}.{number}@example.org>\n"
        written += f"In-Reply-To: <{thread['id']}.{number - 1}@example.org>\n" if number else ""
        written += f"\n{post['text']}\n\n{above}\n"
        above = f"{post['author']} wrote:\n" + "".join(f"> {line}\n" for line in post["text"].splitlines())
    return written


def log_lines() -> Iterator[str]:
    return (f"step {step} loss {1 / step:.6f} lr 0.0003 memory {step % 977} MiB\n" for step in itertools.count(1))


def parquet(path: Path, size: int) -> None:
    import pyarrow.parquet

    columns = dict(zip(HEADER, zip(*rows_within(size))))
    pyarrow.parquet.write_table(pyarrow.table(columns), path)


def xlsx(path: Path, size: int) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(path, {"strings_to_formulas": False, "strings_to_urls": False}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(itertools.chain([HEADER], rows_within(size))):
            sheet.write_row(number, 0, row)


def ods(path: Path, size: int) -> None:
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'.format
    cells = ("".join(cell(escape(text)) for text in row) for row in itertools.chain([HEADER], rows()))
    table = "".join(within(size, (f"<table:table-row>{row}</table:table-row>" for row in cells)))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="Posts">{table}</table:table>')


def json_line(thread: Record) -> str:
    return json.dumps(thread) + "\n"


def packed(compress: Callable[[bytes], bytes]) -> Writer:
    def write(path: Path, size: int) -> None:
        path.write_bytes(compress("".join(within(size, map(json_line, threads()))).encode()))

    return write


def zstd(content: bytes) -> bytes:
    import zstandard

    return zstandard.compress(content)


def zip_of_files(path: Path, size: int) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for number, line in enumerate(within(size, map(json_line, threads()))):
            archive.writestr(f"threads/{number}.json", line)


def tar_of_files(path: Path, size: int) -> None:
    with tarfile.open(path, "w:gz", compresslevel=1) as archive:
        for number, line in enumerate(within(size, map(json_line, threads()))):
            member = tarfile.TarInfo(f"threads/{number}.json")
            member.size = len(line)
            archive.addfile(member, io.BytesIO(line.encode()))


# Each format's file ending and writer.
FORMATS: dict[str, tuple[str, Writer]] = {
    "json-lines": (".jsonl", each_thread(json_line)),
    "json-array": (".json", json_array(lambda thread: thread)),
    "json-rows": (".jsonl", text(lambda: (json_line(dict(zip(HEADER, row))) for row in rows()))),
    "discourse-json": (".json", json_array(discourse_topic)),
    "discourse-raw": (".md", each_post(discourse_raw)),
    "discourse-html": (".html", each_post(discourse_html, "<!DOCTYPE html><html><body>", "</body></html>")),
    "github-json": (".json", json_array(github_issue)),
    "github-graphql": (".json", json_array(graphql_issue, '{"data": {"repository": {"issues": {"nodes": [', "]}}}}")),
    "jira-json": (".json", json_array(jira_issue, '{"total": 0, "issues": [', "]}")),
    "jira-csv": (".csv", each_thread(jira_row, csv_line(["Issue key", "Summary", "Description", *["Comment"] * 4]))),
    "slack": (".json", each_thread(slack_messages, "[", ",\n", "]")),
    "label-studio": (".json", json_array(labelling_task)),
    "columns-rows": (
        ".json",
        text(lambda: map(json.dumps, rows()), f'{{"columns": {json.dumps(HEADER)}, "rows": [', ",", "]}"),
    ),
    "pandas-columns": (".json", pandas_columns),
    "reply-tree": (".csv", each_thread(reply_chain, "id,parent_id,text\n")),
    "stack-api": (".json", json_array(stack_question, '{"items": [', "]}")),
    "stack-xml": (".xml", each_thread(stack_rows, '<?xml version="1.0"?>\n<posts>\n', tail="</posts>")),
    "csv": (".csv", text(lambda: map(csv_line, rows()), csv_line(HEADER))),
    "no-header": (".tsv", each_thread(lambda thread: example(thread, "\t"))),
    "markdown-table": (".md", text(lambda: map(markdown_row, rows()), markdown_row(HEADER) + markdown_row(["-"] * 4))),
    "parquet": (".parquet", parquet),
    "xlsx": (".xlsx", xlsx),
    "ods": (".ods", ods),
    "fasttext": (".txt", each_thread(lambda thread: "__label__" + example(thread, " "))),
    "gh-issue-view": (".txt", each_thread(gh_view)),
    "pasted-github": (".txt", each_post(lambda p: f"{p['author']} commented on Mar 13, 2024\n{p['text']}\n\n")),
    "pasted-stack": (".txt", each_post(stack_page)),
    "html-post": (".html", each_post(paragraph)),
    "log": (".log", text(log_lines)),
    "notebook": (".ipynb", json_array(notebook_cell, '{"cells": [', '], "nbformat": 4}')),
    "mbox": (".mbox", each_thread(mails)),
    "gzip": (".jsonl.gz", packed(lambda content: gzip.compress(content, 1))),
    "zstd": (".jsonl.zst", packed(zstd)),
    "xz": (".jsonl.xz", packed(lambda content: lzma.compress(content, preset=0))),
    "bzip2": (".jsonl.bz2", packed(lambda content: bz2.compress(content, 1))),
    "zip": (".zip", zip_of_files),
    "tar": (".tar.gz", tar_of_files),
}
