"""Retrieval quality through `project.memory.recall`, with default settings.

    python benchmarks/retrieval.py SET... [--off-topic SET] [--keyword] [--work DIR]
    PEER_PYTHON benchmarks/retrieval.py SET... --memkernel

A set is LongMemEval's JSON file, a folder with one JSON file for each of its questions, or a folder with
corpus.jsonl (id, text, group) and queries.jsonl (text, relevant, group). Only texts are stored: no id,
date or label. A hash of each question puts it in the half that was tuned on, or in the other.
"""

import argparse
import hashlib
import json
import os
import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

DEPTH = 50


def digest(text):
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def groups(path):
    """Each collection that is searched by itself: its texts, and (question, places of its answers)."""
    if (path / "corpus.jsonl").is_file():
        texts, places, questions = defaultdict(list), {}, defaultdict(list)
        for row in json_lines(path / "corpus.jsonl"):
            places[row["id"]] = len(texts[row.get("group")])
            texts[row.get("group")].append(row["text"])
        for row in json_lines(path / "queries.jsonl"):
            questions[row.get("group")].append((row["text"], {places[id] for id in row["relevant"]}))
        yield from ((texts[group], asked) for group, asked in questions.items())
        return
    files = sorted(path.glob("*.json"))
    for row in (json.loads(file.read_bytes()) for file in files) if files else json.loads(path.read_bytes()):
        if not row["question_id"].endswith("_abs"):  # These have no answer.
            sessions = row["haystack_sessions"]
            texts = [
                "\n\n".join(f"{turn['role']}: {turn['content']}" for turn in turns) for turns in sessions
            ]
            answers = {
                n for n, id in enumerate(row["haystack_session_ids"]) if id in row["answer_session_ids"]
            }
            yield texts, [(row["question"], answers)]


def json_lines(path):
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


class Moorline:
    def __init__(self, work, keyword):
        os.environ["MOORLINE_HOME"] = str(work / "home")
        os.environ["MOORLINE_SEARCH_MODEL"] = "none" if keyword else "default"
        self.root = work / "project"
        self.project = None

    def load(self, texts):
        import moorline

        if self.project:
            self.project.close()
        folder = self.root / ".moorline" / "memory"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        # Named by content, so that not even the order of the set can break a tie.
        self.places = defaultdict(list)
        for place, text in enumerate(texts):
            self.places[digest(text)].append(place)
            (folder / f"{digest(text)}.md").write_bytes(f"---\ntype: fact\n---\n{text}".encode())
        self.project = moorline.open(self.root)
        if self.project.root != self.root:
            raise SystemExit(
                f"--work is inside the repository {self.project.root}. Name a folder outside it."
            )
        self.project.model.download(progress=True)
        self.project.memory.raw.scan()
        self.project.memory.embed_backlog()

    def recall(self, question, **options):
        found = self.project.memory.recall(question, limit=DEPTH, count=False, **options)
        return [place for result in found.results for place in self.places[result.id]]


class MemKernel:
    def __init__(self, work):
        os.environ["ANONYMIZED_TELEMETRY"] = "False"
        self.work = work

    def load(self, texts):
        from memkernel.config import MemKernelSettings
        from memkernel.core.models import MemoryType
        from memkernel.factory import build_service

        self.service = build_service(MemKernelSettings(chroma_persist_path=tempfile.mkdtemp(dir=self.work)))
        self.places = defaultdict(list)
        for place in sorted(range(len(texts)), key=lambda place: digest(texts[place])):
            self.places[self.service.retain(content=texts[place], type=MemoryType.FACT)].append(place)

    def recall(self, question):
        found = self.service.recall(question, top_k=DEPTH, touch=False)
        return [place for ref in found for place in self.places[ref.ref_id]]


def measure(system, path, off_topic, every):
    rows, seconds, fired = defaultdict(list), [], defaultdict(list)
    for texts, questions in groups(path):
        system.load(texts)
        for question, answers in questions[::every]:
            started = time.process_time()
            found = system.recall(question)
            seconds.append(time.process_time() - started)
            rank = next((rank for rank, place in enumerate(found, 1) if place in answers), float("inf"))
            row = (100 * (rank <= 5), 100 * (rank <= 10), 100 * (answers <= set(found[:5])), 1 / rank)
            for half in ("all", "held out" if int(digest(question), 16) % 2 else "tuned on"):
                rows[half].append(row)
            if off_topic:
                fired["its own questions"].append(bool(system.recall(question, unasked=True)))
        # Each collection gets about as many foreign prompts as it has questions, and others than the last.
        for name, prompts in off_topic.items():
            for _ in range(min(len(questions), len(prompts))):
                prompt = prompts[len(fired[name]) % len(prompts)]
                fired[name].append(bool(system.recall(prompt, unasked=True)))
    print(f"{path.name}: median recall of {DEPTH} takes {1000 * statistics.median(seconds):.1f} ms of CPU")
    for half in ("all", "tuned on", "held out"):
        any5, any10, all5, mrr = map(statistics.fmean, zip(*rows[half], strict=True))
        scores = f"any@5 {any5:.2f}  any@10 {any10:.2f}  all@5 {all5:.2f}  MRR {mrr:.4f}"
        print(f"  {half:8}  n={len(rows[half]):<5} {scores}", flush=True)
    for name, shots in fired.items():
        print(f"  injection fires on {statistics.fmean(shots):.1%} of {len(shots)}: {name}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument(
        "--off-topic", type=Path, action="append", default=[], help="A set on other subjects."
    )
    parser.add_argument("--keyword", action="store_true", help="Use no model.")
    parser.add_argument("--work", type=Path, help="Keep the model and the vectors here for the next run.")
    parser.add_argument(
        "--memkernel", action="store_true", help="Measure MemKernel, which must be installed."
    )
    parser.add_argument("--every", type=int, default=1, help="Ask every Nth question of each collection.")
    options = parser.parse_args()
    if options.memkernel and options.off_topic:
        parser.error("MemKernel injects nothing, so leave out --off-topic.")
    off_topic = {
        f"off-topic prompts from {path.name}": [
            question for _, asked in groups(path) for question, _ in asked
        ]
        for path in options.off_topic
    }
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        work = (options.work or Path(scratch)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        system = MemKernel(work) if options.memkernel else Moorline(work, options.keyword)
        for path in options.sets:
            measure(system, path, off_topic, options.every)


if __name__ == "__main__":
    main()
