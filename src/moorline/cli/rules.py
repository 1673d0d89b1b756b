"""`rule` and `guard`."""

import shlex
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click

from moorline.base.findings import Finding
from moorline.base.markdown_text import without_control_codes
from moorline.cli.common import Reply, Styled, command, group, project_folder, text_or_input
from moorline.cli.memory import saved_reply
from moorline.memory.model import PROJECT
from moorline.project import Project
from moorline.rules.rule import LEVELS, RULE_TYPES, Denial, Rule, needs_newer_version

rule = group("rule", "Add and list rules, preferences and skills. `edit` and `forget` change them.")
guard = group("guard", "Try a command or a path against the guards, as if an agent had asked.")

_Function = Callable[..., Reply]
_TYPES = click.Choice(RULE_TYPES, case_sensitive=False)


def _several(flag: str, name: str, metavar: str, help: str) -> Callable[[_Function], _Function]:
    return click.option(flag, name, multiple=True, metavar=metavar, help=help)


@command(parent=rule)
@click.argument("text")
@click.option("--type", type=_TYPES, default="rule", help="By default, rule.")
@click.option("--level", type=click.Choice(LEVELS, case_sensitive=False), help="By default, standard.")
@click.option("--title", help="By default, the first sentence.")
@click.option("--description", help="For a skill: when an agent should use it.")
@click.option("--tier", help="project (the default), private or knowledge.")
@_several("--path", "paths", "GLOB", "It applies only to these files.")
@_several("--agent", "agents", "NAME", "It applies only to this agent.")
@_several("--anchor", "anchors", "REF", "Code that it describes.")
@_several("--deny-command", "deny_commands", "COMMAND", "Deny this program with these arguments.")
@_several("--protect", "protect", "GLOB", "Nobody may change these files.")
@_several("--needs-person", "needs_person", "GLOB", "Only a person may change these files.")
@_several("--forbid-content", "forbid_content", "TEXT", "Code, text or a /regex/ that may not be added.")
@_several("--forbid-text", "forbid_text", "TEXT", "The same, even where a comment only mentions code.")
@_several("--forbid-dependency", "forbid_dependencies", "NAME", "A package that may not be added.")
@_several("--generated", "generated", "GLOB", "Agents may not edit these files by hand. Needs --by.")
@_several("--by", "by", "COMMAND", "The command that writes the generated files.")
@_several("--when-changed", "when_changed", "GLOB", "A change to these files needs another change.")
@_several("--require-change", "require_change", "GLOB", "The files, one of which must then change too.")
@click.option("--reason", default="", help="Why, for whoever reviews it.")
def add(project: Project, text: str, **options: Any) -> Reply:
    """Add a rule, with the checks that enforce it. A TEXT of - is read from standard input.

    A GLOB starts at the current folder or, with a leading /, at the repository's root.
    """
    saved = project.rules.add(text_or_input(text), cwd=_here(), **options)
    in_force = [found for found in project.rules.list() if found.id == saved.id]
    details = [f"  {detail}" for found in in_force for detail in _detail_lines(found)]
    if any(found.tier == PROJECT and needs_newer_version(found.guard) for found in in_force):
        details.append("Teammates need Moorline 0.3 for this guard. On 0.2, their agents cannot write.")
    misspelt = map(_problem_line, project.wiring.unknown_agents(in_force))
    return Reply(saved, [*saved_reply(saved, "Saved").lines, *details, *misspelt])


@command(parent=rule)
@click.option("--agent", metavar="NAME", help="Only those that this agent gets.")
@click.option("--tier", help="Only project, private or knowledge.")
@click.option("--type", type=_TYPES, help="Only this type.")
@click.option("--path", help="Only those scoped to this file.")
def list_(project: Project, path: str | None, **filters: Any) -> Reply:
    """List the rules in force, critical first."""
    rules = project.rules.list(path=path and _file_meant(path, project), **filters)
    problems = project.guards.problems()
    lines: list[str | Styled] = [without_control_codes(line) for found in rules for line in _described(found)]
    lines = lines or ['No rules. Add one: moorline rule add "TEXT"']
    return Reply({"rules": rules, "problems": problems}, [*lines, *map(_problem_line, problems)])


@command(parent=rule)
@click.argument("id")
@click.option("--reason", required=True, help="Why this change does not need it. Reviewers see this.")
def waive(project: Project, id: str, reason: str) -> Reply:
    """Waive a rule's required change for this branch, with an empty commit. Only a person may."""
    waiver = project.guards.waive(id, reason=reason)
    return Reply(waiver, [f"Waived {waiver.rule} for this change, in commit {waiver.commit[:10]}."])


def _file_meant(typed: str, project: Project) -> str:
    """Return a typed path from the root. It starts at the current folder, unless only the root has such a file."""
    path = project.workspace.typed_path(typed)
    from_here = project.workspace.relative(typed, _here())
    if from_here and ((project.root / from_here).exists() or not (project.root / path).exists()):
        return from_here
    return path


def _problem_line(problem: Finding) -> Styled:
    message = problem.message if problem.message.endswith((".", "?")) else f"{problem.message}."
    return Styled(f"{problem.path}: {message} {problem.cure}", "red")


def _described(found: Rule) -> Iterator[str]:
    yield f"{found.level:8}  {found.title}"
    yield f"{'':10}{found.id} ({found.tier} {found.type})"
    yield from (f"{'':10}{detail}" for detail in _detail_lines(found))


def _detail_lines(found: Rule) -> Iterator[str]:
    """Yield a line for the rule's paths, for its agents, and for each check of its guard."""
    for name, values in {"paths": found.paths, "agents": found.agents, **found.guard._asdict()}.items():
        if values:
            yield f"{name.replace('_', '-')}: {', '.join(values)}"


@command("command", parent=guard, context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, required=True, metavar="COMMAND")
def try_command(project: Project, words: tuple[str, ...]) -> Reply:
    """Try a shell command without running it. Put it in quotes. Exits with 1 when it is denied."""
    text = shlex.join(words) if words[1:] else text_or_input(words[0])
    return _verdict(project, project.actions.command(text, _here()))


@command("path", parent=guard)
@click.argument("path")
@click.option("--content", help="The file's whole new text; - reads it from standard input.")
def try_path(project: Project, path: str, content: str | None) -> Reply:
    """Try a write to a file without making it. Exits with 1 when it is denied."""
    return _verdict(project, project.actions.path(path, _here(), content and text_or_input(content)))


def _here() -> Path:
    return Path(project_folder()).absolute()


def _verdict(project: Project, denial: Denial | None) -> Reply:
    if denial is None:
        problems = project.guards.problems()  # A guard that cannot be read might have denied it.
        data = {"ok": True, "rule": None, "reason": None, "problems": problems}
        return Reply(data, ["No guard denies this.", *map(_problem_line, problems)])
    return Reply({"ok": False, **denial._asdict()}, [Styled(f"Denied. {denial.reason}", "red")], ok=False)
