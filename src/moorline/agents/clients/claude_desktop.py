"""Claude Desktop, which has MCP servers but no project folder, hooks or instruction file."""

import os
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
        return [
            user_server(self, folder / "claude_desktop_config.json", root) for folder in _config_folders()
        ]


def _config_folders() -> list[Path]:
    """Return the folder of each installed build. The default one on Windows is a package with its own AppData."""
    classic = user_config_path("Claude", appauthor=False, roaming=True)
    if not os.environ.get("LOCALAPPDATA"):
        return [classic]
    local = Path(os.environ["LOCALAPPDATA"])
    packaged = [package / "LocalCache" / "Roaming" / "Claude" for package in local.glob("Packages/Claude_*")]
    packaged += local.glob("Claude-Data/[Cc]laude_*")  # Later packages keep their data here.
    return sorted([*packaged, classic]) if classic.is_dir() or not packaged else sorted(packaged)


CLIENT = ClaudeDesktop()
