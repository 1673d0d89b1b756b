from pathlib import Path

from tests.scratch import Repo

SAMPLES = Path(__file__).parent / "samples"
SECRET_URL = "postgres://u:FAKEPASS123@db/x"


def written(folder, files):
    Repo(folder).write(files)
    return folder


def files_in(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def memories(project, **filters):
    return {memory.text: memory for memory in project.memory.raw.list(**filters)}


def reasons(result):
    return "\n".join(f"{one.name}: {one.reason}" for one in result.left_out)
