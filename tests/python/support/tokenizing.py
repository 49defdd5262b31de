"""Tokenizers to test with, texts that trouble them, and the comparison with Hugging Face's."""

import functools
import json
import random
import struct
import tempfile
from base64 import b64decode, b64encode
from pathlib import Path

import pytest

from support import ROOT
from torch_ops import Strings, Tokenizer

PUBLISHED = [
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-cased",
    "google-bert/bert-base-multilingual-cased",
    "sentence-transformers/all-MiniLM-L6-v2",
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "google-t5/t5-small",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]
LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN = LLAMA3.replace("{1,3}", "")
O200K = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
FRAGMENTS = [
    *" " * 12,
    *"\t\n\n\r\x0b\x1c\x85\xa0\u2003\u3000\x00\x01\u200b\u200d\ufeff\ufffd\xad",
    *"\u0301\u0308\u0323\u0327\u0334\u0345\u0344\u0f73\u05b0\u093f\u094d\U0001d165\U0001e944",
    *"'.,!/-_#<>[]\u2581\u0120\u3002\uff0c\xa9\u0600\ufe0f",
    *"aAeEsS\xe9\u0130\u03a3\xdf\u017f\u01c5\u02b0\ufb01\ufdfa\u212b\u1e69\u0915\u0937\u0e33",
    *"\u4e2d\u6587\uf900\uac00\uac01\u1100\u1161\u11a8\uff76\uff9e\u304b\u3099",
    *"019\xb2\u0663\u2167",
    *["\U0001f600", "\U0001f468\u200d\U0001f469", "\U0001f1e9\U0001f1ea", "\U0001f44d\U0001f3fd"],
    *["the", "The", "THE", " and", "ing", "tokenizer", "aaaa", "\u043c\u0438\u0440", "\r\n", "..."],
    *["'s", "'T", "'re", "'LL", "n't", "do not", "12345", "##", "newWord", "two words"],
    *["[CLS]", "[MASK]", "<s>", "</s>", "<mask>", "<unk>", "<|endoftext|>", "<extra_id_1>"],
]
SOLID = [fragment for fragment in FRAGMENTS if not any(map(str.isspace, fragment))]
WORDLIKE = [fragment for fragment in FRAGMENTS if fragment.replace("'", "").isalnum()]


def mixtures(rng, count, longest=12):
    return ["".join(rng.choices(FRAGMENTS, k=rng.randint(0, longest))) for _ in range(count)]


def runs(rng, count, longest=1500):
    """Texts with next to no spaces. Each is mostly of a few fragments, and some are one word."""
    texts = []
    for _ in range(count):
        usual = rng.choice([WORDLIKE, SOLID])
        common = rng.sample(usual, rng.choice([2, 4, 12]))
        weights = [len(FRAGMENTS) * rng.choice([10, 300]) / len(common)] * len(common)
        weights += [1] * len(FRAGMENTS)
        texts.append("".join(rng.choices(common + FRAGMENTS, weights, k=rng.randint(0, longest))))
    return texts


def source_code():
    paths = sorted((ROOT / "csrc" / "text").glob("*.h")) + sorted(ROOT.glob("torch_ops/*.py"))
    return [path.read_text() for path in paths]


def from_json(saved, **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "tokenizer.json"
        path.write_text(saved if isinstance(saved, str) else json.dumps(saved))
        return Tokenizer.from_file(path, **options)


SMALLEST = {
    "added_tokens": [
        {"content": "-0.5", "special": True, "normalized": False}
        | dict.fromkeys(("single_word", "lstrip", "rstrip"), False)
    ],
    "normalizer": {"type": "Lowercase"},
    "pre_tokenizer": {"type": "BertPreTokenizer"},
    "model": {
        "vocab": {token: n for n, token in enumerate(["?", "12", "##12", "ab", "##ab", "3", ","])},
        "unk_token": "?",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
    },
}


@functools.cache
def smallest_tokenizer():
    """It needs no other package."""
    return from_json(SMALLEST, split_special_tokens=False)


def character_map(replacements):
    """As SentencePiece saves it, with a block of 256 units for each node's children."""
    units, texts = [256 << 10] + [0] * 511, bytearray()
    blocks = {b"": 256}
    for key, replacement in sorted((old.encode(), new) for old, new in replacements.items()):
        for length in range(1, len(key) + 1):
            place = blocks[key[: length - 1]] ^ key[length - 1]
            if key[:length] not in blocks:
                blocks[key[:length]] = len(units)
                units[place] = (place ^ len(units)) << 10 | key[length - 1]
                units += [0] * 256
        units[place] |= 0x100
        units[blocks[key]] = 2**31 | len(texts)
        texts += replacement.encode() + b"\0"
    return b64encode(struct.pack(f"<I{len(units)}I", 4 * len(units), *units) + texts).decode()


def _recipes(t):
    """A model, a normalizer, a pre-tokenizer, a post-processor and a decoder for each name."""
    n, p, d, post = t.normalizers, t.pre_tokenizers, t.decoders, t.processors
    template = post.TemplateProcessing(
        "<s> $A:2 </s>", "$B:1 <s> <s>:1 $A </s>", [("<s>", 1), ("</s>", 2)]
    )
    bytes_only = p.ByteLevel(add_prefix_space=False, use_regex=False)

    def split(pattern, normalizer=None):
        steps = p.Sequence([p.Split(t.Regex(pattern), "isolated"), bytes_only])
        after = post.Sequence([post.ByteLevel(trim_offsets=False), template])
        return "BPE", normalizer, steps, after, d.ByteLevel()

    mapped = {"\x01": "", "\n": " ", "\ufb01": "fi", "e\u0301": "\xe9", "\xa0": " ", "A": "a"}
    precompiled = n.Precompiled(b64decode(character_map(mapped)))
    return {
        "llama 3": split(LLAMA3),
        "qwen": split(QWEN, n.NFC()),
        "o200k": split(O200K),
        "prefixed bytes": (
            "BPE",
            n.Sequence([n.NFKC(), n.Lowercase()]),
            p.Sequence([p.Digits(), p.ByteLevel(add_prefix_space=True)]),
            post.RobertaProcessing(("</s>", 2), ("<s>", 1)),
            d.ByteLevel(),
        ),
        "bert": (
            "WordPiece",
            n.BertNormalizer(),
            p.BertPreTokenizer(),
            post.BertProcessing(("</s>", 2), ("<s>", 1)),
            d.WordPiece(),
        ),
        "words": (
            "WordPiece",
            n.Sequence([n.NFD(), n.Lowercase(), n.StripAccents()]),
            p.Whitespace(),
            None,
            None,
        ),
        "unigram of words": ("Unigram", n.NFC(), p.Whitespace(), None, None),
        "unigram": ("Unigram", n.NFKD(), p.Metaspace(), template, d.Metaspace()),
        "sentencepiece": (
            "Unigram",
            n.Sequence([precompiled, n.Replace(t.Regex(" {2,}"), " ")]),
            p.Metaspace(prepend_scheme="never"),
            template,
            d.Metaspace(prepend_scheme="never"),
        ),
    }


TRAINED = [
    *("llama 3", "qwen", "o200k", "prefixed bytes"),
    *("bert", "words", "unigram of words", "unigram", "sentencepiece"),
]


def _trained(t, name):
    kind, *parts = _recipes(t)[name]
    options = {
        "vocab_size": 900,
        "special_tokens": ["<unk>", "<s>", "</s>"],
        "show_progress": False,
    }
    if kind == "BPE":
        model = t.models.BPE(ignore_merges=name in ("llama 3", "o200k"))
        options["initial_alphabet"] = t.pre_tokenizers.ByteLevel.alphabet()
    elif kind == "WordPiece":
        model = t.models.WordPiece(unk_token="<unk>", max_input_chars_per_word=20)
    else:
        model, options["unk_token"] = t.models.Unigram(), "<unk>"
    tokenizer = t.Tokenizer(model)
    for role, part in zip(
        ("normalizer", "pre_tokenizer", "post_processor", "decoder"), parts, strict=True
    ):
        if part is not None:
            setattr(tokenizer, role, part)
    texts = mixtures(random.Random(1), 3000)
    tokenizer.train_from_iterator(
        texts, getattr(t.trainers, f"{kind.replace('BPE', 'Bpe')}Trainer")(**options)
    )
    tokenizer.add_special_tokens(
        [t.AddedToken("<mask>", lstrip=True, rstrip=True, normalized=False)]
    )
    if name in ("prefixed bytes", "words", "unigram"):
        more = [
            t.AddedToken("newWord", single_word=True),
            t.AddedToken("/", lstrip=True),
            "two words",
        ]
        tokenizer.add_tokens([*more, t.AddedToken("ing", rstrip=True, normalized=False)])
    saved = json.loads(tokenizer.to_str())
    if name == "llama 3":  # which has tokens that no merges make
        saved["model"]["merges"] = saved["model"]["merges"][:-300]
    return json.dumps(saved)


@functools.cache
def saved_tokenizer(name):
    """The text of a tokenizer.json. It skips the test if that cannot be had."""
    tokenizers = pytest.importorskip("tokenizers")
    if name in TRAINED:
        return _trained(tokenizers, name)
    hub = pytest.importorskip("huggingface_hub")
    cached = hub.try_to_load_from_cache(name, "tokenizer.json")
    try:
        path = cached if isinstance(cached, str) else hub.hf_hub_download(name, "tokenizer.json")
    except (OSError, hub.errors.HfHubHTTPError) as error:
        pytest.skip(f"cannot fetch {name}: {error}")
    return Path(path).read_text(encoding="utf-8")


@functools.cache
def _both(name):
    saved = saved_tokenizer(name)
    theirs = pytest.importorskip("tokenizers").Tokenizer.from_str(saved)
    theirs.no_padding()
    return from_json(saved), theirs


def both_tokenizers(name, device="cpu", split_special_tokens=False, max_length=None):
    """Ours and Hugging Face's, which tests share and must not change."""
    ours, theirs = _both(name)
    ours.split_special_tokens = split_special_tokens
    theirs.encode_special_tokens = bool(split_special_tokens)
    if max_length is None:
        theirs.no_truncation()
    else:
        theirs.enable_truncation(max_length)
    return ours.to(device), theirs


def assert_same_tokens(ours, theirs, texts, pairs=None, add_special_tokens=True, **options):
    """Ids, types and spans. Texts may be bytes."""
    if pairs is not None and options.get("max_length") is not None:
        pytest.importorskip("tokenizers", "0.23.3")  # 0.23.2 misjudges which text is the longer
    columns = [x and Strings.from_list(x, device=ours.device) for x in (texts, pairs)]
    options["add_special_tokens"] = add_special_tokens
    records, ids = ours.encode(*columns, **options), ours(*columns, **options)
    texts = [text.decode(errors="replace") if isinstance(text, bytes) else text for text in texts]
    inputs = texts if pairs is None else list(zip(texts, pairs, strict=True))
    fields = [records[name].tolist() for name in ("id", "type_id", "start", "stop")]
    expected = theirs.encode_batch(inputs, add_special_tokens=add_special_tokens)
    for text, wanted, plain, *own in zip(inputs, expected, ids.tolist(), *fields, strict=True):
        found = plain, own[0], own[1], list(zip(own[2], own[3], strict=True))
        assert found == (wanted.ids, wanted.ids, wanted.type_ids, wanted.offsets), ascii(text)[:500]
