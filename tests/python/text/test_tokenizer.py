"""A Tokenizer as a module: its inputs, its state, its errors, and in graphs."""

import copy
import json
import pickle

import pytest
import torch
from support import ROOT, compile_counting
from support.tokenizing import (
    SMALLEST,
    TRAINED,
    assert_same_tokens,
    both_tokenizers,
    from_json,
    mixtures,
    saved_tokenizer,
)
from torch import nn

import torch_ops
from torch_ops import Ragged, Strings, Tokenizer, text

TEXTS = ["AB12 3, x", None, "", "12ab -0.5"]
IDS = [[3, 2, 5, 6, 0], None, [], [1, 4, 7]]


@pytest.fixture
def tok(device):
    return from_json(SMALLEST, split_special_tokens=False).to(device)


def test_columns_lists_views_and_depth(device, tok):
    column = Strings.from_list(TEXTS, device=device)
    assert tok(column).tolist() == tok(TEXTS).tolist() == IDS
    assert tok(column[torch.tensor([3, 3, 1], device=device)]).tolist() == [IDS[3], IDS[3], None]
    assert tok([TEXTS[:2], None, TEXTS[2:]]).tolist() == [IDS[:2], None, IDS[2:]]
    assert (tok([]).tolist(), tok([None]).tolist()) == ([], [None])
    assert tok(TEXTS, TEXTS[::-1]).tolist() == [IDS[0] + IDS[3], None, None, IDS[3] + IDS[0]]
    assert tok([["ab"], []], [["3"], []]).tolist() == [[[3, 5]], []]
    assert tok.encode(["é AB"]).tolist()[0][1] == {"id": 3, "type_id": 0, "start": 2, "stop": 4}
    assert (len(tok), tok.pad_id, tok.device.type) == (8, None, device)


def test_decoding_lists_matrices_and_missing_ids(device, tok):
    assert tok.decode(tok(TEXTS)).tolist() == ["ab ##12 3 , ?", None, "", "12 ##ab"]
    assert tok.decode(torch.tensor([[7, 3], [-100, 99]], device=device), False).tolist() == [
        "-0.5 ab",
        "",
    ]
    assert tok.decode([[[None, 3, 5]], []]).tolist() == [["ab 3"], []]
    assert tok.decode([[], []]).tolist() == ["", ""]
    with pytest.raises(TypeError, match="a list of integers for each text"):
        tok.decode(torch.tensor([3], device=device))


def test_bad_arguments(tok):
    with pytest.raises(TypeError, match="put one text into a list"):
        tok("ab")
    with pytest.raises(TypeError, match="pairs as two columns"):
        tok([("a", "b")])
    with pytest.raises(TypeError, match="a Tokenizer's input must be Strings"):
        tok([1, 2])
    with pytest.raises(ValueError, match="pairs must have a row for each text"):
        tok(["a"], ["b", "c"])
    with pytest.raises(RuntimeError, match="max_length must leave room for the 2 special tokens"):
        both_tokenizers("bert")[0](["a"], max_length=1)
    with pytest.raises(RuntimeError, match="this Tokenizer is empty"):
        Tokenizer()(["a"])


def test_a_special_token_in_a_text_needs_a_choice(device):
    tok = from_json(SMALLEST).to(device)
    assert tok(TEXTS[:3]).tolist() == IDS[:3]
    for options in ({}, {"max_length": 1}, {"capacity": 50, "check": False}):
        with pytest.raises(RuntimeError, match="text 3 spells the special token 7.*split_special"):
            tok(TEXTS, **options)
    with pytest.raises(RuntimeError, match="the second text of pair 0 spells"):
        tok(["ab"], ["-0.5"])
    tok.split_special_tokens = True
    assert tok(["3 -0.5"]).tolist() == [[5, 0, 0, 0, 0]]


@pytest.mark.parametrize("name", ["bert", "qwen", "sentencepiece"])
def test_capacities(device, rng, name):
    tok, _ = both_tokenizers(name, device)
    texts = Strings.from_list(mixtures(rng, 30, 200), device=device)
    for call in (tok, tok.encode):
        expected = call(texts, texts)
        size = len(expected.content)
        assert call(texts, texts, capacity=size).tolist() == expected.tolist()
        cut, needed = call(texts, texts, capacity=size // 2, check=False)
        assert needed == size
        assert cut.flatten().tolist() == expected.flatten().tolist()[: size // 2]
        with pytest.raises(RuntimeError, match="capacity"):
            call(texts, texts, capacity=size - 1)


def test_views_that_overlap_ask_for_a_capacity_that_is_enough(device, tok):
    texts = Strings.from_list(["ab 12 " * 200], device=device)[
        torch.zeros(50, dtype=torch.int64, device=device)
    ]
    assert tok(texts).tolist() == [[3, 1] * 200] * 50
    _, needed = tok(texts, max_length=2, capacity=100, check=False)
    assert needed > 100
    ids, _ = tok(texts, max_length=2, capacity=int(needed), check=False)
    assert ids.tolist() == tok(texts, max_length=2, capacity=100).tolist() == [[3, 1]] * 50


def test_texts_that_nobody_sees_take_no_room_and_may_spell_anything(device):
    tok = from_json(SMALLEST).to(device)
    texts = Ragged.from_list([[["-0.5 ab"]], [["ab 12"], ["3"]], [["-0.5"]]], device=device)[1:2]
    assert tok(texts, capacity=3).tolist() == [[[[3, 1]], [[5]]]]
    assert tok(["-0.5", "ab"], [None, "3"], capacity=2).tolist() == [None, [3, 5]]
    for function, room in (
        (text.split, 3),
        (text.lower, 6),
        (lambda x, **given: text.normalize(x, "NFC", **given), 6),
        (lambda x, **given: text.char_ngrams(x, 2, **given), 4),
        (lambda x, **given: text.join(x, "", **given), 6),
    ):
        assert function(texts, capacity=room).tolist() == function(texts).tolist()


class Embedder(nn.Module):
    def __init__(self, tok, capacity=None):
        super().__init__()
        self.tok, self.capacity, self.embed = tok, capacity, nn.Embedding(len(tok), 4)

    def forward(self, texts):
        ids = self.tok(text.concat(["ab ", texts]), max_length=9, capacity=self.capacity)
        return self.embed(ids).mean(axis=1), self.tok.encode(texts)["stop"], self.tok.decode(ids)


def listed(results):
    return [result.tolist() for result in results]


@pytest.mark.parametrize("capacity", [None, 500])
def test_one_graph_and_one_program_serve_every_batch(device, rng, tmp_path, capacity):
    tok = from_json(saved_tokenizer("qwen"), split_special_tokens=True)
    model = Embedder(tok, capacity).to(device)
    batches = [Strings.from_list(mixtures(rng, n), device=device) for n in (5, 17, 1, 0)]
    compiled, counter = compile_counting(model, "aot_eager", dynamic=True)
    torch.export.save(torch_ops.export(model, batches[0]), tmp_path / "model.pt2")
    program = torch.export.load(tmp_path / "model.pt2").module()
    for batch in batches:
        assert listed(program(batch)) == listed(model(batch))
    for batch in batches[:2]:
        assert listed(compiled(batch)) == listed(model(batch))
    assert counter.frame_count == 1


def test_a_package_takes_raw_text(device, tok, tmp_path):
    model = Embedder(tok).to(device).requires_grad_(False)
    program = torch_ops.export(model, Strings.from_list(["ab", "12"], device=device))
    path = torch._inductor.aoti_compile_and_package(program, package_path=str(tmp_path / "m.pt2"))
    batch = Strings.from_list(["3,3 ab12", "", "x"], device=device)
    found, expected = torch._inductor.aoti_load_package(path)(batch), model(batch)
    torch.testing.assert_close(found[0], expected[0])
    assert listed(found[1:]) == listed(expected[1:])
    torch.testing.assert_close(torch.compile(model, fullgraph=True)(batch)[0], expected[0])


@pytest.mark.gpu
def test_a_cuda_graph_replays_on_new_text():
    tok = from_json(SMALLEST, split_special_tokens=False).cuda()
    texts = Strings.from_list(["ab 12", "3,3"], device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        ids, needed = tok(texts, capacity=9, check=False)
    texts.data.copy_(Strings.from_list(["12 ab", "ab,"]).data)
    graph.replay()
    assert (ids.tolist(), needed.item()) == ([[1, 3], [3, 6]], 4)


def test_state_survives_copies_casts_and_averages(device, tok, tmp_path):
    model = Embedder(tok).to(device)
    tok.save(tmp_path / "tok.pt")
    fresh = [Tokenizer(split_special_tokens=False).to(device) for _ in range(2)]
    fresh[0].load_state_dict(tok.state_dict())
    fresh[1].load_state_dict(torch.load(tmp_path / "tok.pt"))
    averaged = torch.optim.swa_utils.AveragedModel(model, use_buffers=True)
    averaged.update_parameters(model)
    with torch.device("meta"):
        late = from_json(SMALLEST, split_special_tokens=False)
    copies = [
        *fresh,
        pickle.loads(pickle.dumps(tok)),
        averaged.module.tok,
        copy.deepcopy(tok).half().type(torch.float32),
        copy.deepcopy(tok).to("meta").to_empty(device=device),
        late.to_empty(device=device),
    ]
    assert [own(TEXTS).tolist() for own in copies] == [IDS] * len(copies)


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        ("table", lambda x: x[1:], "table must have"),
        ("table", lambda x: x.float(), "table must be a 1-D tensor of torch.int64"),
        ("settings", lambda x: x + 1, "has format 3"),
        ("layout", lambda x: x - 7, "layout must hold"),
        ("kinds", lambda x: x[1:], "two spellings for each"),
        ("spelling_offsets", lambda x: x.flip(0), "offsets"),
        ("summary", lambda x: None, "summary must be"),
    ],
)
def test_a_damaged_state_is_refused_and_changes_nothing(tok, key, change, message):
    state = tok.state_dict()
    with pytest.raises(RuntimeError, match=f"cannot load the Tokenizer.*{message}"):
        tok.load_state_dict(state | {key: change(state[key])})
    assert tok(TEXTS).tolist() == IDS


def test_an_empty_one_loads_a_distributed_checkpoint(tok, tmp_path):
    from torch.distributed import checkpoint

    checkpoint.save(tok.state_dict(), checkpoint_id=tmp_path)
    fresh = Tokenizer(split_special_tokens=False)
    fresh.load_state_dict(fresh.state_dict())
    with pytest.raises(checkpoint.CheckpointException, match="Size mismatch"):
        checkpoint.load(fresh.state_dict(), checkpoint_id=tmp_path)
    sizes = checkpoint.FileSystemReader(tmp_path).read_metadata().state_dict_metadata
    state = {key: part.new_empty(sizes[key].size) for key, part in fresh.state_dict().items()}
    checkpoint.load(state, checkpoint_id=tmp_path)
    fresh.load_state_dict(state)
    assert fresh(TEXTS).tolist() == IDS


@pytest.mark.parametrize(("named", "pad_id"), [("ab", 3), ({"content": "-0.5"}, 7), (None, 5)])
def test_the_pad_token_of_a_saved_folder(tmp_path, named, pad_id):
    (tmp_path / "tokenizer.json").write_text(json.dumps(SMALLEST | {"padding": {"pad_id": 5}}))
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"pad_token": named}))
    assert Tokenizer.from_pretrained(str(tmp_path)).pad_id == pad_id


def test_a_saved_folder_that_truncates_on_the_left(device, rng, tmp_path):
    (tmp_path / "tokenizer.json").write_text(saved_tokenizer("bert"))
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"truncation_side": "left"}))
    ours = Tokenizer.from_pretrained(str(tmp_path), split_special_tokens=False).to(device)
    _, theirs = both_tokenizers("bert")
    texts, pairs = (mixtures(rng, 50) + mixtures(rng, 5, 900) for _ in range(2))
    for max_length, seconds in ((8, None), (8, pairs), (200, pairs)):
        theirs.enable_truncation(max_length, direction="left")
        assert_same_tokens(ours, theirs, texts, seconds, max_length=max_length)


def sequence(plural, *kinds):
    return {"type": "Sequence", plural: [{"type": kind} for kind in kinds]}


def split_by(pattern):
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"normalizer": {"type": "Nmt"}}, "normalizer is not supported: Nmt"),
        (
            {"normalizer": sequence("normalizers", "Lowercase", "NFC")},
            r"normalizer.normalizers\[1\] is not supported: NFC after",
        ),
        ({"normalizer": {"type": "Precompiled", "precompiled_charsmap": "!"}}, "damaged"),
        ({"pre_tokenizer": split_by("x+")}, r"pre_tokenizer is not supported: Split by 'x\+'"),
        ({"pre_tokenizer": {"type": "UnicodeScripts"}}, "not supported: UnicodeScripts"),
        ({"model": {"type": "WordLevel"}}, "model is not supported: WordLevel"),
        ({"model": {"type": "BPE"}}, "BPE without a ByteLevel pre-tokenizer"),
        ({"model": None}, "model must be an object"),
        ({"model": SMALLEST["model"] | {"unk_token": "!"}}, "lacks '!' in its vocab"),
        ({"model": SMALLEST["model"] | {"vocab": {"?": -1}}}, "must have ids from 0"),
        (
            {"added_tokens": [{"content": "x"}]},
            r"added_tokens\[0\].normalized must be of type bool",
        ),
        ({"decoder": {"type": "CTC"}}, "decoder is not supported: CTC"),
        ({"post_processor": {"type": "Other"}}, "post_processor is not supported: Other"),
    ],
)
def test_an_unsupported_or_malformed_part_is_named(change, message):
    with pytest.raises(
        ValueError, match=f"cannot read the tokenizer .*tokenizer.json: .*{message}"
    ):
        from_json(SMALLEST | change)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_editors_save_them(tmp_path, encoding):
    saved = json.dumps(SMALLEST, indent=1).replace("\n", "\r\n")
    (tmp_path / "tokenizer.json").write_bytes(saved.encode(encoding))
    assert Tokenizer.from_pretrained(str(tmp_path))(TEXTS[:3]).tolist() == IDS[:3]
    (tmp_path / "tokenizer.json").write_bytes(saved[:100].encode(encoding))
    with pytest.raises(ValueError, match="it is not JSON"):
        Tokenizer.from_pretrained(str(tmp_path))


@pytest.mark.parametrize("name", TRAINED)
def test_a_file_with_any_value_changed_loads_or_says_why_not(rng, name):
    def places(node):
        keys = (
            node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
        )
        for key in list(keys)[:8]:
            yield node, key
            yield from places(node[key])

    file = json.loads(saved_tokenizer(name))
    for node, key in rng.sample(list(places(file)), 25):
        kept, node[key] = node[key], rng.choice([None, -1, 2**70, 0.5, "", "\ud800", [], {}, [[]]])
        try:
            tok = from_json(file, split_special_tokens=False)
        except ValueError as error:
            assert "cannot read the tokenizer" in str(error)  # noqa: PT017
        else:
            assert len(tok.decode(tok(mixtures(rng, 9)))) == 9
        node[key] = kept


def test_published_padding():
    saved_tokenizer("HuggingFaceTB/SmolLM2-135M-Instruct")
    names = ["google-bert/bert-base-uncased", "FacebookAI/roberta-base", "openai-community/gpt2"]
    assert [both_tokenizers(name)[0].pad_id for name in names] == [0, 1, None]
    assert Tokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct").pad_id == 2


def test_states_of_format_1_load(device):
    """Each has the tokens that Hugging Face's tokenizers gave when it was saved."""
    for saved in torch.load(ROOT / "tests" / "data" / "tokenizers_v1.pt"):
        tok = Tokenizer(split_special_tokens=False).to(device)
        tok.load_state_dict(saved["state"])
        assert tok(saved["texts"]).tolist() == saved["ids"]
        assert tok.decode(saved["ids"]).tolist() == saved["decoded"]


def test_one_text_of_each_list_pairs_with_all_of_them(device, tok):
    texts = Ragged.from_list([["ab", "12 3"], None, ["3"]], device=device)
    first = texts[texts.local_index().argmin(axis=-1, keepdims=True)]
    repeated = Ragged.from_list([["ab", "ab"], None, ["3"]], device=device)
    assert tok(first, texts).tolist() == tok(repeated, texts).tolist()
    assert tok(texts, first).tolist() == tok(texts, repeated).tolist()
