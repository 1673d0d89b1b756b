"""Makes `git commit -a` take the verification records of the memories that git already tracks.

Verifying changes a tracked memory, but is stored as a new file, which `-a` would leave out. Staging the record
when it is written would be worse: it would join unrelated commits, and `git add -N` breaks `git stash`.
"""

import os

from moorline.base.git import Git
from moorline.core.workspace import MEMORY_FOLDER
from moorline.memory.paths import RECORDS_FOLDER, memory_path_of


def stage_verification_records(git: Git) -> None:
    """Add the new records to the commit, if this process is the pre-commit hook of a `git commit -a`."""
    # A plain commit gives its hooks `index`, and a commit of named paths gives them `next-index-PID.lock`.
    if os.path.basename(git.environment().get("GIT_INDEX_FILE", "")) != "index.lock":
        return
    new_files = git.paths("ls-files", "--others", "--exclude-standard", "--", RECORDS_FOLDER)
    # `--include` and `--patch` use the same index as `-a`, but leave some changes out on purpose.
    if not new_files or git.paths("ls-files", "--modified"):
        return
    tracked = set(git.paths("ls-files", "--", MEMORY_FOLDER))
    records = [path for path in new_files if memory_path_of(path) in tracked]
    if records:
        git.run("update-index", "--add", "-z", "--stdin", stdin=os.fsencode("\0".join(records) + "\0"))
