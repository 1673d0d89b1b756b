"""Search with the real model."""

import os
import random
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest

from moorline.base.errors import Broken, Refused
from moorline.search.chunks import CHUNK_CHARS, chunks
from moorline.search.matrix import Matrix, pack
from moorline.search.model import Model
from moorline.search.passages import rank_passages
from moorline.search.query import Query
from moorline.search.ranking import Meaning, rank

NOTES = [
    "Money is integer cents.",
    "Webhook delivery gives up after three tries.",
    "Passwords are hashed with argon2 before they are saved.",
    "修改重试逻辑后缓存失效",
]


def keys(hits):
    return [hit.key for hit in hits]


def test_finds_by_meaning_and_has_a_floor(build, model):
    index = build(NOTES, model)
    assert index.search("how are prices stored?")[0].key == 0
    assert index.search("how are prices stored?", keyword=True) == []
    assert index.search("zebra giraffe safari") == []
    assert index.search("今天天气很好我们去公园") == []
    assert keys(index.search("缓存")) == [3]
    assert keys(index.search("webhook passwords", among=[2])) == [2]
    assert index.search("how often is a failed webhook retried?")[0].injectable
    assert not any(hit.injectable for hit in index.search("three cheers for the team"))


@pytest.mark.parametrize(
    ("size", "weight", "cosine", "injected"),
    [
        (60, 2, 0.5, True),
        (10_000, 2, 0.5, False),
        (10_000, 2, 0.62, True),
        (10_000, 8, 0.5, True),
        (10_000, 8, 0.4, False),
    ],
)
def test_among_many_texts_injection_needs_a_closer_one_or_rare_terms(size, weight, cosine, injected):
    query = Query("fix test", {"fix": weight, "test": weight}, {"fix": 1, "test": 1}, size, 2, False)
    [hit] = rank(query, [(0, 2, " fix  test ")], {0: Meaning(cosine, cosine)})
    assert hit.injectable == injected


def test_texts_that_the_model_cannot_read_are_paired_by_words(build, model):
    index = build(["订单取消后必须退还优惠券。", "退款需要财务审批。", "退款需要财务审批的。", *NOTES], model)
    assert [pair[:2] for pair in index.near_pairs(0.7)] == [(1, 2)]


def test_a_text_without_a_vector_keeps_its_keyword_score(build, model):
    index = build(NOTES, model)
    index.put(9, "", "Webhook signatures use HMAC.")
    best = index.search("webhook signatures")[0]
    assert (best.key, best.score, best.cosine, index.backlog()) == (9, 1, None, 1)


def test_a_running_process_sees_anothers_changes_at_once(build, model):
    running, other = build(NOTES, model), build(model=model)
    assert running.search("puppy") == []
    for _ in range(6):
        other.put(0, "", "The dog is young.")
        assert running.search("price in euros") == []
        other.embed_backlog()
        assert keys(running.search("puppy")) == [0]
        other.remove(0)
        assert running.search("puppy") == []


def test_embedding_holds_no_lock_and_drops_the_vector_of_a_rewritten_text(build, model, monkeypatch):
    index, other = build(model=model), build()
    index.put(0, "", "The dog is young.")
    embed = model.embed
    monkeypatch.setattr(model, "embed", lambda texts: other.put(0, "", NOTES[0]) or embed(texts))
    index.embed_backlog()
    assert (index.backlog(), index.search("puppy")) == (1, [])


def test_vectors_are_shared_by_content(build, connect, model, monkeypatch):
    build(NOTES, model)
    monkeypatch.setattr(model, "embed", None)
    assert build(NOTES[::-1], model, connect("worktree")).search("price in euros")[0].key == 3


def test_the_backlog_is_embedded_newest_first(build, model):
    index, reports = build(model=model), []
    assert build(NOTES[:3]).backlog() == 0
    assert index.embed_backlog(1, lambda *report: reports.append(report)) == 1
    assert (index.backlog(), reports) == (2, [(1, 1)])
    assert index.search("passwords")[0].cosine is not None


def test_near_pairs_by_meaning_and_by_words_for_those_waiting(build, model):
    index = build([*NOTES, "A webhook delivery is abandoned after three attempts."], model)
    index.put(5, "", "Money is integer cents!")
    assert [pair[:2] for pair in index.near_pairs(0.75)] == [(0, 5), (1, 4)]


def test_among_many_vectors_close_pairs_are_found_without_comparing_all(monkeypatch):
    chance = np.random.default_rng(1)
    vectors = chance.normal(size=(4000, 64)).astype(np.float32)
    vectors[3900:] = vectors[:100] + chance.normal(scale=0.15, size=(100, 64))
    matrix = Matrix(len(pack(vectors[0])))
    matrix.add(range(4000), list(map(pack, vectors)))
    monkeypatch.setattr("moorline.search.matrix._MAX_COMPARED_IN_FULL", 100)
    assert sorted(pair[:2] for pair in matrix.near_pairs(0.9, 5)) == [(n, n + 3900) for n in range(100)]


def test_the_late_part_of_a_text_counts(build, model):
    index = build([f"{NOTES[1]} " * 40 + "\n## Pets\nThe dog is young.", NOTES[0]], model)
    assert keys(index.search("puppy")) == [0]


def test_chunks_cover_a_short_text_and_are_bounded_for_a_long_one():
    chance = random.Random(3)
    for _ in range(50):
        text = "".join(chance.choices(["word ", "end. ", "\n\n", "x" * 30], k=chance.randrange(250))).strip()
        assert "".join("".join(chunks(text)).split()) == "".join(text.split())
        assert all(0 < len(chunk) <= CHUNK_CHARS for chunk in chunks(text))
    assert len(chunks("# Part\nSome words.\n" * 50_000)) == len(chunks("x" * 1_000_000)) == 64


def test_passages_are_ranked_without_an_index(model, connect):
    passages = [f"Line {number} of the log." for number in range(150)] + NOTES
    cache = connect()
    assert rank_passages("webhook retries", passages, model, lambda: cache)[0].key == 151


@pytest.mark.parametrize("text", ["How are PRICES stored?", "a[SEP] C# ## unaffable", "pay\x01ment", ""])
def test_the_quick_first_vector_is_the_same_as_later_ones(model, text):
    first, later = model.embed([text, text])
    assert first.tolist() == later.tolist()


def test_a_folder_without_a_model_and_one_with_a_damaged_model_differ(tmp_path, model):
    chosen = Model(tmp_path, str(tmp_path))
    assert not chosen.available
    with pytest.raises(Refused, match="lacks tokenizer"):
        chosen.download(progress=False)
    shutil.copy(model.folder / "tokenizer.json", tmp_path)
    (tmp_path / "model.onnx").write_text("half a file")
    with pytest.raises(Broken, match=r"model\.onnx is not a usable"):
        chosen.embed(["pay"])


def run(script, **variables):
    start = "from pathlib import Path; from moorline.search.model import Model\n"
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "HF_"))}
    command = [sys.executable, "-c", start + script]
    return subprocess.run(command, env=environment | variables, capture_output=True, text=True)


def test_offline_the_download_is_refused_in_one_line(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = f"http://127.0.0.1:{closed.getsockname()[1]}"
        done = run(f"Model(Path({str(tmp_path)!r}), 'default').download()", HF_ENDPOINT=hub, no_proxy="*")
    assert "Refused: Could not download" in done.stderr.splitlines()[-1]
    assert not Model(tmp_path, "default").available


def test_the_runtime_keeps_no_telemetry(home, model):
    before = set(home.rglob("*"))
    done = run(f"print(Model(Path(), {str(model.folder)!r}).embed(['pay']).shape)")
    assert (done.stdout.strip(), set(home.rglob("*"))) == ("(1, 384)", before)
