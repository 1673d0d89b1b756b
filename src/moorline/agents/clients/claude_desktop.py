"""Claude Desktop, which has MCP servers but no project folder, hooks or instruction file."""

from pathlib import Path

from platformdirs import user_config_path

from moorline.agents.client import Client, ConfigEntry
from moorline.agents.launching import user_server


class ClaudeDesktop(Client):
    name = "claude-desktop"
    title = "Claude Desktop"
    global_only = True
    skill_folders = ()

    def user_entries(self, root: Path) -> list[ConfigEntry]:
        folder = user_config_path("Claude", appauthor=False, roaming=True)
        return [user_server(self, folder / "claude_desktop_config.json", root)]


CLIENT = ClaudeDesktop()
