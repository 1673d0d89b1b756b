"""Search with no model."""

import random
import subprocess
import sys

import pytest

from moorline.search.words import terms

NOTES = [
    "Run pre-commit before pushing.",
    "The entry point is src/app.py, and don't move it.",
    "The codec is C++ and lives in a::b.",
    "Write NOT in capitals for authentication filters.",
    "修改retry逻辑后缓存失效",
    "The café sells Đà Lạt tea.",
    "parseHTTPResponse reads MAX_TRIES from GitHub.",
    "Кэш сбрасывается ночью.",
    "결제는 새벽에 처리된다",
    "भुगतान रात में होता है",
    "The installer is C# only.",
]


def keys(hits):
    return [hit.key for hit in hits]


def test_terms_are_split_folded_and_stemmed():
    assert terms("The userIDs of Zoë's parseHTTPResponses") == [
        "user",
        "id",
        "zoe",
        "pars",
        "http",
        "respons",
    ]


def test_finds_each_text_by_what_is_in_it(build):
    index = build(NOTES)
    asked = [
        ["pre-commit", "pushed"],
        ["src/app.py", "don't", "don’t"],
        ["C++", "a::b"],
        ["NOT", "auth?"],
        ["缓存", "retry", "缓"],
        ["cafe", "CAFE\u0301", "da lat"],
        ["http response", "max tries", "maxTries", "github", "parse_http_response"],
        ["КЭШ"],
        ["결제"],
        ["भुगतान"],
        ["c#"],
    ]
    for key, queries in enumerate(asked):
        for query in queries:
            assert keys(index.search(query))[:1] == [key], query


@pytest.mark.parametrize("query", ["", '"', "*", "___", "zebra giraffe safari", "what is the zebra?"])
def test_off_topic_finds_nothing(build, query):
    assert build(NOTES).search(query) == []


def test_any_text_can_be_stored_and_asked_for(build):
    chance = random.Random(1)
    pieces = [*"\"'()*^:+#-_|\0\n é缓\ud800İß²ﷺ", "AND", "NEAR", "pay", "Xy9", "\u0301", "\u0e31"]
    texts = ["".join(chance.choices(pieces, k=chance.randrange(12))) for _ in range(300)]
    index = build(texts)
    for key, text in enumerate(texts):
        hits = index.search(text, limit=300)
        assert all(0 <= hit.score <= 1 and 0 <= hit.confidence <= 1 for hit in hits)
        assert key in keys(hits) or not terms(text), repr(text)


def test_after_any_edits_it_ranks_as_a_new_index_would(build, connect):
    chance = random.Random(2)
    vocabulary = ["pay", "refund", "order", "cache", "queue", "retry", "the"]
    edited, fresh, texts = build(), build(db=connect("fresh")), {}
    for _ in range(300):
        key = chance.randrange(30)
        if chance.random() < 0.3:
            texts.pop(key, None)
            edited.remove(key)
        else:
            texts[key] = " ".join(chance.choices(vocabulary, k=chance.randrange(6)))
            edited.put(key, "", texts[key])
    for key, text in texts.items():
        fresh.put(key, "", text)
    assert edited.search("refund the order") == fresh.search("refund the order") != []


def test_a_write_is_undone_with_the_callers_transaction(build, connect):
    index = build(db=(db := connect()))
    with pytest.raises(KeyError), db.transaction():
        index.put(1, "Refunds", "take a week")
        assert keys(index.search("refund")) == [1]
        raise KeyError
    assert index.search("refund") == []


def test_terms_that_occur_together_rank_first(build):
    padding = " ".join(f"filler{letter}" for letter in "abcdefghijklmnopqrstuvwxyz" * 2)
    index = build([f"webhook retry {padding}", f"webhook {padding} retry"])
    assert keys(index.search("webhook retry")) == [0, 1]


def test_words_too_common_to_rank_in_full_still_find_the_best_text(build):
    index = build(["order refund", *["order queue", "refund cache"] * 2000])
    assert index.search("order refund")[0].key == 0
    assert len(index.search("order")) == 50
    assert set(keys(index.search("order", among=range(300), limit=100))) <= {0, *range(1, 300, 2)}
    assert keys(index.search("order", among=[1, 2])) == [1]
    assert index.search("order", among=[]) == []


def test_a_long_text_and_a_long_prompt_are_searched_at_both_ends(build):
    index = build(["Walrus. " + "plain words here. " * 60_000 + "Narwhal.", "Other."])
    assert keys(index.search("narwhal")) == [0]
    assert keys(index.search("pasted log line " * 7000 + "where is the walrus?")) == [0]


def test_injection_needs_most_of_a_real_request(build):
    index = build(["Webhook delivery gives up after three tries.", "Continue from the cursor.", *NOTES])
    assert index.search("when does webhook delivery give up?")[0].injectable
    assert not index.search("webhook delivery dashboard colours")[0].injectable
    assert not index.search("continue")[0].injectable


def test_among_many_texts_only_rare_terms_or_their_main_subject_inject(build):
    common = [f"Run the tests of part {n}." for n in range(60)]
    subject = [f"Invoice totals, case {n}." for n in range(140)]
    index = build([*common, *subject, "Refunds need a second approver."])
    assert index.search("invoice totals")[0].injectable
    assert not any(hit.injectable for hit in index.search("run the tests"))
    assert index.search("who has to approve large refunds?")[0].injectable


def test_near_duplicates(build):
    index = build(["Money is stored as integer cents.", "Store money as integer cents, always.", *NOTES])
    assert [key for key, _ in index.similar("money: stored in integer cents", 5)] == [0, 1]
    assert index.similar("money talks loudly", 5) == []
    assert index.near_pairs(0.8) == [(0, 1, pytest.approx(8 / 9))]
    assert index.near_pairs(0.9) == []


def test_writing_and_keyword_search_import_no_numpy(tmp_path, model):
    script = f"""if True:
        import sys
        from pathlib import Path
        from moorline.storage.database import Database
        from moorline.search.index import Model, SearchIndex
        db = Database(Path(sys.argv[1]), disposable=True)
        index = SearchIndex(db, "notes", Model(Path(), {str(model.folder)!r}), lambda: db)
        index.put(1, "", "pay twice")
        assert index.search("pay") and index.similar("pay twice") and index.backlog() == 1
        assert not {{"numpy", "onnxruntime", "huggingface_hub"}} & set(sys.modules)
    """
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "a.db"]).returncode == 0
