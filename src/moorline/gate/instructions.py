"""Warns of what hand-written instruction files mention and the repository no longer has."""

import posixpath
import re

from moorline.agents.managed import strip_blocks
from moorline.agents.managed_files import GENERATED
from moorline.base.findings import Finding
from moorline.code.naming import is_test
from moorline.core.workspace import Workspace
from moorline.mentions.dead_references import DeadReference, dead_references, linked_path, owner_of
from moorline.mentions.history import History
from moorline.mentions.recognition import mentions_in
from moorline.mentions.repository import Repository

_NAMES = (
    *("AGENTS.md", "AGENTS.override.md", "AGENT.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md"),
    *("copilot-instructions.md", ".cursorrules", ".windsurfrules", ".clinerules"),
)
_IN_A_CLIENTS_FOLDER = (
    r"(?:^|/)(?:\.(?:agents?|claude|codex|cursor|gemini|github|kiro|opencode|roo|windsurf)/"
    r"(?:rules|instructions|steering|skills?|commands?|prompts|agents?|chatmodes)"
    r"|\.(?:agents?|windsurf)/workflows|\.clinerules|\.junie)/.*\.mdc?$"
)
# An instruction file in one of these speaks of some other project.
_FOREIGN_FOLDERS = r"(?:^|/)(?:templates?|fixtures?|__fixtures__|testdata|vendor|third_party|node_modules)/"
_FRONTMATTER = r"(?s)\A---\n.*?\n---\n"


def outdated_instructions(workspace: Workspace, repository: Repository) -> list[Finding]:
    """Return a warning for each dead reference in an instruction file, or in a file that one imports."""
    texts = _instruction_texts(workspace, repository)
    return list(map(_warning, dead_references(texts, repository, History(workspace))))


def _warning(reference: DeadReference) -> Finding:
    message = f"Names `{reference.text}`, which is not in the repository. {reference.explanation}".strip()
    hint = "Correct or remove it: agents take this file as true."
    return Finding("instructions", reference.path, reference.line, message, hint, "warning")


def _instruction_texts(workspace: Workspace, repository: Repository) -> dict[str, str]:
    """Return what people wrote in each file, on the lines where they wrote it."""
    paths = list(filter(_is_instruction_file, repository.listing.files))
    # A link to another instruction file, or a copy of one, is reported once, at the file that has the history.
    paths.sort(key=lambda path: (workspace.root / path).is_symlink())
    texts: dict[str, str] = {}
    seen = set()
    for path in paths:
        text = repository.text(path)
        owner = owner_of(path)
        if path in texts or GENERATED in text or (owner, text) in seen:
            continue
        seen.add((owner, text))
        texts[path] = re.sub(_FRONTMATTER, lambda found: "\n" * found[0].count("\n"), strip_blocks(text))
        imports = (mention for mention in mentions_in(texts[path]) if mention.form == "import")
        imported = (linked_path(mention, path) for mention in imports)
        paths += [other for other in imported if other.endswith(".md") and repository.existing(other)]
    return texts


def _is_instruction_file(path: str) -> bool:
    is_candidate = path.endswith(_NAMES) or (path.endswith((".md", ".mdc")) and "/." in f"/{path}")
    if not is_candidate or re.search(_FOREIGN_FOLDERS, path):
        return False
    if posixpath.basename(path) in _NAMES:
        return not is_test(path) or path.count("/") == 1
    return re.search(_IN_A_CLIENTS_FOLDER, path) is not None and not is_test(path.partition("/.")[0] + "/")
