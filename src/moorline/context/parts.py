"""What briefing needs from the project."""

from typing import Protocol

from moorline.architecture.architecture import Architecture
from moorline.architecture.contracts import Contracts
from moorline.code.index import CodeIndex
from moorline.core.plugins import Plugins
from moorline.core.settings import Settings
from moorline.journal.failures import Failures
from moorline.journal.locks import Locks
from moorline.journal.parts import Parts as JournalParts
from moorline.journal.sessions import Sessions
from moorline.reuse.reuse import Reuse
from moorline.rules.rules import Rules


class Parts(JournalParts, Protocol):
    settings: Settings
    plugins: Plugins
    code: CodeIndex
    rules: Rules
    sessions: Sessions
    failures: Failures
    locks: Locks
    architecture: Architecture
    contracts: Contracts
    reuse: Reuse
