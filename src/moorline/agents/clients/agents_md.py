"""Any tool that reads AGENTS.md. It has no hooks, and uses Moorline through the command line."""

from pathlib import Path

from moorline.agents.client import Client


class AgentsMd(Client):
    name = "agents-md"
    title = "AGENTS.md"
    signs = ("AGENTS.md",)
    steps = ("Set MOORLINE_AGENT=agents-md for any other agent, or the command line takes it for a person.",)

    def personal_rules_file(self) -> Path:
        """These tools agree on no file for the user. Amp and Crush read this one, and others can link to it."""
        return Path.home() / ".config" / "AGENTS.md"


CLIENT = AgentsMd()
