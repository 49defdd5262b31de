"""Ids, types, spans and decoded texts are those of Hugging Face's tokenizers."""

import random
import time
import unicodedata

import pyarrow.parquet
import pytest
import torch
from support.memory import ROUNDS
from support.tokenizing import (
    PUBLISHED,
    TRAINED,
    assert_same_tokens,
    both_tokenizers,
    from_json,
    mixtures,
    runs,
    saved_tokenizer,
    source_code,
)

from torch_ops import Strings, Tokenizer

every_tokenizer = pytest.mark.parametrize("name", [*TRAINED, *PUBLISHED])


@every_tokenizer
@pytest.mark.parametrize("split_special_tokens", [False, True])
def test_mixtures(device, rng, name, split_special_tokens):
    """The long ones are cut into stretches."""
    texts = [*mixtures(rng, 2000), *mixtures(rng, 40, 1500)]
    assert_same_tokens(*both_tokenizers(name, device, split_special_tokens), texts)


def test_spans_after_bytes_that_have_no_token(device, rng):
    texts = [
        "".join(rng.choices("\x04\x1d.. a\u200d\xe9", k=rng.randint(1, 9))) for _ in range(999)
    ]
    assert_same_tokens(*both_tokenizers(PUBLISHED[-1], device), texts)


@every_tokenizer
def test_source_code(device, name):
    assert_same_tokens(*both_tokenizers(name, device), source_code())


@pytest.mark.parametrize("name", PUBLISHED)
@pytest.mark.parametrize("file", ["udhr", "wiki_extracts"])
def test_real_text(device, real_data, name, file):
    texts = pyarrow.parquet.read_table(real_data / f"{file}.parquet")["text"].to_pylist()
    ours, theirs = both_tokenizers(name, device)
    assert_same_tokens(ours, theirs, texts[:1500])
    assert ours(texts).tolist() == [own.ids for own in theirs.encode_batch_fast(texts)]


def code_points(every):
    """All, or those at which a class or a mapping may change, and every 97th."""

    def kind(code):
        c = chr(code)
        return unicodedata.category(c)[0], unicodedata.combining(c)

    codes = [code for code in range(0x110000) if not 0xD800 <= code < 0xE000]
    if every:
        return codes
    return [c for c in codes if c < 0x250 or c % 97 == 0 or kind(c) != kind(c - 1)]


CONTEXTS = ["{0}", "a{0}B {0}'s", "1{0}{0} e\u0301{0}\u0323\n"]


@every_tokenizer
@pytest.mark.parametrize("every", [False, pytest.param(True, marks=pytest.mark.large)])
def test_code_points_in_several_contexts(device, name, every):
    ours, theirs = both_tokenizers(name, device)
    codes = code_points(every)
    for first in range(0, len(codes), 50_000):
        texts = [form.format(chr(c)) for c in codes[first : first + 50_000] for form in CONTEXTS]
        assert_same_tokens(ours, theirs, texts, add_special_tokens=False)


@every_tokenizer
def test_bytes_that_are_not_utf8(device, rng, name):
    def damaged(text):
        noise = [0x80, 0xBF, 0xC0, 0xC3, 0xE0, 0xE2, 0xED, 0xA0, 0xF0, 0x9F, 0xF4, 0x90, 0xFF]
        return bytes(rng.choice(noise) if rng.random() < 0.2 else byte for byte in text.encode())

    texts = [damaged(text) for text in (*mixtures(rng, 500), *mixtures(rng, 5, 1000))]
    assert_same_tokens(*both_tokenizers(name, device), texts)


@every_tokenizer
@pytest.mark.parametrize("add_special_tokens", [True, False])
def test_pairs_and_truncation(device, rng, name, add_special_tokens):
    texts, pairs = (mixtures(rng, 150) + mixtures(rng, 3, 500) for _ in range(2))
    for max_length in (None, 4, 11, 12, 400):
        both = both_tokenizers(name, device, max_length=max_length)
        for seconds in (None, pairs):
            assert_same_tokens(*both, texts, seconds, add_special_tokens, max_length=max_length)


@every_tokenizer
@pytest.mark.parametrize("skip", [True, False])
def test_decoding(device, rng, name, skip):
    ours, theirs = both_tokenizers(name, device)
    assert len(ours) == theirs.get_vocab_size()
    ids = ours(mixtures(rng, 300)).tolist()
    every = rng.sample(range(len(ours) + 9), len(ours) + 9)
    ids += [every[first : first + 7] for first in range(0, len(every), 7)]
    assert ours.decode(ids, skip).tolist() == theirs.decode_batch(ids, skip_special_tokens=skip)


def hard_texts(size):
    rng = random.Random(size)
    return {
        "one letter": "a" * size,
        "letters": "".join(rng.choices("etaoinshr", k=size)),
        "capitals": "\u4e2d" + "A" * size,
        "digits": "7" * size,
        "spaces": " " * size + "a",
        "lines": "\n " * (size // 2),
        "marks": "e" + "".join(rng.choices("\u0301\u0323\u0334\u0345\u05b0", k=size // 2)),
        "brackets": "<" * size,
        "emoji": "\U0001f98a" * (size // 4) + "\ufb01",
    }


SOME = ["o200k", "qwen", "prefixed bytes", "bert", "unigram", *PUBLISHED[4:5], *PUBLISHED[7:8]]


@pytest.mark.parametrize("name", SOME)
def test_long_pieces(device, name):
    assert_same_tokens(*both_tokenizers(name, device), list(hard_texts(3000).values()))


@every_tokenizer
def test_the_stages_of_a_gpu_on_the_cpu(as_on_a_gpu, rng, name):
    texts = [*mixtures(rng, 300), *mixtures(rng, 10, 1500), *hard_texts(600).values()]
    assert_same_tokens(*both_tokenizers(name), texts)
    assert_same_tokens(*both_tokenizers(name, max_length=30), texts, texts[::-1], max_length=30)


@pytest.mark.parametrize("normalizer", ["NFC", "NFD", "NFKC", "Lowercase", "BertNormalizer"])
@pytest.mark.parametrize("name", ["llama 3", "o200k", "prefixed bytes", "unigram"])
def test_a_letter_that_is_normalized_to_end_in_a_mark_or_a_space(as_on_a_gpu, name, normalizer):
    tokenizers = pytest.importorskip("tokenizers")
    theirs = tokenizers.Tokenizer.from_str(saved_tokenizer(name))
    theirs.normalizer = getattr(tokenizers.normalizers, normalizer)()
    letters, ends = "\u09df\u095b\xe9\u0130\u4e2d\uac01a7", ["\n", "\u3002", "  a"]
    texts = [(letter + end) * 100 for letter in letters for end in ends]
    alphabet = tokenizers.pre_tokenizers.ByteLevel.alphabet()
    if name != "unigram":
        trainer = tokenizers.trainers.BpeTrainer(initial_alphabet=alphabet, show_progress=False)
        theirs.train_from_iterator(texts, trainer)
    assert_same_tokens(from_json(theirs.to_str(), split_special_tokens=False), theirs, texts)


def assert_same_ids_in_runs(rng, name, device):
    ours, theirs = both_tokenizers(name, device)
    texts = runs(rng, 8 * ROUNDS)
    texts += ["".join(text.split()) for text in source_code()[:8]]
    texts += [",".join(str(rng.randrange(10**6)) for _ in range(500)).replace("0,", " ")]
    for text, ids in zip(texts, ours(texts).tolist(), strict=True):
        assert ids == theirs.encode(text).ids, ascii(text)


@every_tokenizer
def test_seams_on_the_cpu(as_on_a_gpu, rng, name):
    assert_same_ids_in_runs(rng, name, "cpu")


@pytest.mark.gpu
@every_tokenizer
def test_seams_on_a_gpu(rng, name):
    assert_same_ids_in_runs(rng, name, "cuda")


@pytest.mark.parametrize("name", ["llama 3", "qwen", "o200k", "bert"])
def test_runs_are_cut_at_seams(as_on_a_gpu, rng, name):
    """With too short a reach, which is setting 18, some seams fall within a token."""
    ours, _ = both_tokenizers(name)
    state, shortsighted = ours.state_dict(), Tokenizer(split_special_tokens=False)
    shortsighted.load_state_dict(
        state | {"settings": state["settings"].index_fill(0, torch.tensor(18), 2)}
    )
    texts = ["".join(rng.choices(["tokenizer", "the", "3<mask>", "0"], k=300))]
    assert shortsighted(texts).tolist() != ours(texts).tolist()


@pytest.mark.gpu
@pytest.mark.parametrize("name", SOME)
def test_a_batch_that_fills_a_gpu(rng, name):
    """It has wider stretches, and tiles with more uncut pieces than their queues hold."""
    ours, _ = both_tokenizers(name)
    unknown = "".join(rng.choices(["\x7f1", "\u06003", "\u0f04 "], k=9000))
    column = Strings.from_list([*mixtures(rng, 100, 1500), unknown])
    expected = ours(column)
    rows = torch.arange(column.rows).repeat(2**25 // len(column.data) + 1)
    found = ours.cuda()(column[rows].compact().cuda()).cpu()
    assert torch.equal(found.num(), expected.num()[rows])
    assert torch.equal(found.flatten(), expected[rows].flatten())


@pytest.mark.parametrize("name", SOME)
def test_no_text_takes_quadratic_time(name):
    ours, _ = both_tokenizers(name)

    def seconds(text):
        column, start = Strings.from_list([text]), time.process_time()
        ours.encode(column)
        return time.process_time() - start

    for (kind, short), long in zip(
        hard_texts(2**13).items(), hard_texts(2**19).values(), strict=True
    ):
        assert seconds(long) < 64 * 10 * max(seconds(short), 1e-3), kind
