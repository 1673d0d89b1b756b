"""The command lines that start `moorline-hook`.

A line is committed, so it must work in every shell that its client uses on any system, and must not hold up a
teammate who lacks Moorline.
"""

HOOK_PROGRAM = "moorline-hook"


def bare(client: str) -> str:
    """Return the line for a client that builds on the command's text, and carries on if the program is missing."""
    return f"{HOOK_PROGRAM} {client}"


def for_posix(client: str, silence: str = "") -> str:
    """Return a line that prints `silence` where Moorline is absent. `exec` passes on the exit code."""
    if_absent = f"{{ echo '{silence}'; exit 0; }}" if silence else "exit 0"
    return f"command -v {HOOK_PROGRAM} >/dev/null || {if_absent}; exec {bare(client)}"


def for_powershell(client: str, silence: str = "") -> str:
    is_present = f"Get-Command {HOOK_PROGRAM} -ErrorAction Ignore"
    if_absent = f"'{silence}'; exit 0" if silence else "exit 0"
    return f"if ({is_present}) {{ {bare(client)}; exit $LASTEXITCODE }}; {if_absent}"


def for_posix_and_powershell(client: str, silence: str = "") -> str:
    """PowerShell takes the first half, from `<#` to `#>`, as a comment. A POSIX shell never gets further."""
    posix, powershell = for_posix(client, silence), for_powershell(client, silence)
    return f"echo `# <#` >/dev/null; {posix} #> | Out-Null; {powershell}"


def for_posix_and_cmd(client: str) -> str:
    """Return a line that always exits with 0, for a client that takes its denials as JSON."""
    return f"{bare(client)} || exit 0"


def for_every_shell(client: str) -> str:
    """Return a line for POSIX shells, PowerShell and cmd.exe that passes on the exit code.

    This adds a part for cmd.exe to `for_posix_and_powershell`, inside the comment of both other shells. To cmd.exe
    the POSIX part is quoted text for `echo`, and `rem` hides the PowerShell part.
    """
    cmd = (
        f"(where /q {HOOK_PROGRAM} || exit 0) & {bare(client)} & (if errorlevel 2 (exit 2) else exit 0) & rem"
    )
    opening = r"""echo `#\`" <#` >/dev/null"""
    return f'{opening}; {for_posix(client)} # " >nul & {cmd} #> | Out-Null; {for_powershell(client)}'
