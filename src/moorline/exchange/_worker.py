"""The program that a large import starts on each spare core. It anchors notes, which fills the cache of parsed code.

It stores no note.
"""

import gc
from pathlib import Path

from moorline.exchange.intake import Intake
from moorline.exchange.source import ImportSource
from moorline.exchange.values import ImportedEntry
from moorline.memory.workers import received_job
from moorline.services import Services


def main() -> None:
    gc.set_threshold(2_000_000)  # Looking for cycles is slow, but the views of old commits must be freed.
    with received_job() as (job, workspace):
        services = Services(workspace, job["agent"])
        services.code.keep_more_trees()
        source = ImportSource(
            Path(job["path"]), services.core, services.memory, services.architecture, services.contracts
        )
        entries = [ImportedEntry(*fields) for fields in job["items"]]
        Intake(source, job["format"], job["to_memory"]).consider_each(entries)
        services.code.view().save_all()


if __name__ == "__main__":
    main()
