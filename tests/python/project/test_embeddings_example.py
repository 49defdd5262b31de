"""From raw text to sentence embeddings in one program, which C++ serves too."""

import subprocess

import pyarrow.parquet
import pytest
import torch
from support.deployment import build_cpp
from support.tokenizing import saved_tokenizer
from torch.nn import functional

import torch_ops
from torch_ops import Strings


@pytest.fixture(scope="module")
def embeddings():
    pytest.importorskip("transformers")
    import embeddings

    saved_tokenizer(embeddings.NAME)
    try:
        embeddings.saved_weights()
    except OSError as error:
        pytest.skip(f"cannot fetch {embeddings.NAME}: {error}")
    return embeddings


@torch.no_grad()
def test_exported_programs_match_transformers_in_24_languages(device, real_data, embeddings):
    import transformers

    texts = pyarrow.parquet.read_table(real_data / "udhr.parquet")["text"].to_pylist()[::29]
    tokenizer = transformers.AutoTokenizer.from_pretrained(embeddings.NAME)
    theirs = transformers.AutoModel.from_pretrained(embeddings.NAME).eval()
    whole, static = [], []
    for own in texts:
        batch = tokenizer(own, truncation=True, max_length=embeddings.LONGEST, return_tensors="pt")
        whole.append(theirs(**batch).last_hidden_state[0].mean(0))
        ids = torch.tensor(tokenizer(own, add_special_tokens=False).input_ids)
        static.append(theirs.get_input_embeddings()(ids).mean(0))
    column = Strings.from_list(texts, device=device)
    for model, rows in ((embeddings.MiniLM(), whole), (embeddings.Static(), static)):
        program = torch_ops.export(model.to(device).eval(), column[:2].compact()).module()
        expected = functional.normalize(torch.stack(rows)).to(device)
        torch.testing.assert_close(program(column), expected, atol=1e-5, rtol=0)
        torch.testing.assert_close(program(column[:1].compact()), expected[:1], atol=1e-5, rtol=0)


@pytest.fixture(scope="module")
def embed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("embed")
    return build_cpp("docs/examples/cpp", "embed", folder, torch_ops.cmake_prefix_path())


@torch.no_grad()
def test_cpp_serves_both_packages(device, embeddings, embed, tmp_path):
    lines = ["Où est la gare ?", "", "The [MASK] is text here."]
    for model, flags in ((embeddings.MiniLM(), []), (embeddings.Static(), ["--static"])):
        package = str(tmp_path / f"{type(model).__name__}.pt2")
        embeddings.main([*flags, "--package", package, "--device", device])
        printed = subprocess.check_output([embed, package, device], input="\n".join(lines).encode())
        found = torch.tensor([list(map(float, line.split())) for line in printed.splitlines()])
        torch.testing.assert_close(found, model(Strings.from_list(lines)), atol=1e-5, rtol=0)
