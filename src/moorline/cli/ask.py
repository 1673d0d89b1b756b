"""`moorline ask`."""

from collections.abc import Iterator
from textwrap import indent

import click

from moorline.cli.common import Reply, Styled, command
from moorline.documents.answer import AUTO, MODES, DocumentAnswer
from moorline.project import Project


@command()
@click.argument("id")
@click.argument("question")
@click.option(
    "--mode", default=AUTO, help=f"One of {', '.join(MODES)}. Without a reasoner, auto gives passages."
)
@click.option("--limit", type=int, default=5, show_default=True, help="The maximum number of passages.")
def ask(project: Project, id: str, question: str, mode: str, limit: int) -> Reply:
    """Find the passages of a document that answer a question."""
    answer = project.documents.ask(id, question, mode, limit)
    return Reply(answer, _lines(answer))


def _lines(answer: DocumentAnswer) -> Iterator[str | Styled]:
    for warning in answer.warnings:
        yield Styled(f"Warning: {warning}", "yellow")
    if answer.answer:
        yield from (answer.answer, f"(Answered in mode {answer.mode}.)", "")
    elif not answer.passages:
        yield "No passage matches. Try other words, or read it whole with `moorline get`."
    for passage in answer.passages:
        place = f"{passage.path}:" if passage.path else "lines "
        yield Styled(
            f"[{passage.number}] {place}{passage.start}-{passage.end}  {passage.heading}".rstrip(), "cyan"
        )
        yield from (indent(passage.text, "    "), "")
