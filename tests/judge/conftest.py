import json

import numpy as np
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from tokenizers.pre_tokenizers import Whitespace
from tokenizers.processors import TemplateProcessing

WIDTH, LAYERS = 32, 2
WORDS = "[PAD] [CLS] [SEP] [UNK] How do I is the a my to What ? alpha beta gamma delta"


def random_weights():
    rng = np.random.default_rng(0)
    dense = {"pooler.dense": (WIDTH, WIDTH), "classifier": (3, WIDTH)}
    norms = ["deberta.embeddings.LayerNorm", "deberta.encoder.LayerNorm"]
    for layer in (f"deberta.encoder.layer.{number}" for number in range(LAYERS)):
        for part in ("self.query_proj", "self.key_proj", "self.value_proj", "output.dense"):
            dense[f"{layer}.attention.{part}"] = (WIDTH, WIDTH)
        dense |= {f"{layer}.intermediate.dense": (2 * WIDTH, WIDTH), f"{layer}.output.dense": (WIDTH, 2 * WIDTH)}
        norms += [f"{layer}.attention.output.LayerNorm", f"{layer}.output.LayerNorm"]
    weights = {
        "deberta.embeddings.word_embeddings.weight": rng.normal(size=(len(WORDS.split()), WIDTH)),
        "deberta.encoder.rel_embeddings.weight": rng.normal(size=(512, WIDTH)),
    }
    for name, shape in dense.items():
        weights |= {f"{name}.weight": rng.normal(0, 0.2, shape), f"{name}.bias": rng.normal(0, 0.1, shape[0])}
    for name in norms:
        weights |= {f"{name}.weight": rng.normal(1, 0.1, WIDTH), f"{name}.bias": rng.normal(0, 0.1, WIDTH)}
    return {name: tensor.astype(np.float32) for name, tensor in weights.items()}


@pytest.fixture
def tiny_judge(tmp_path):
    """A judge folder and a models folder, whose base is a DeBERTa with small random weights that no hub has."""
    base = tmp_path / "models" / "tiny"
    base.mkdir(parents=True)
    save_file(random_weights(), base / "model.safetensors")
    config = {"model_type": "deberta-v2", "hidden_size": WIDTH, "num_attention_heads": 2, "num_hidden_layers": LAYERS}
    config |= {"layer_norm_eps": 1e-7, "position_buckets": 256, "max_position_embeddings": 512}
    (base / "config.json").write_text(json.dumps(config | {"label2id": {"entailment": 1}}))
    tokenizer = Tokenizer(WordLevel({word: number for number, word in enumerate(WORDS.split())}, "[UNK]"))
    tokenizer.pre_tokenizer = Whitespace()
    tokenizer.post_processor = TemplateProcessing("[CLS] $A [SEP]", special_tokens=[("[CLS]", 1), ("[SEP]", 2)])
    tokenizer.save(str(base / "tokenizer.json"))

    folder = tmp_path / "tiny-judge"
    folder.mkdir()
    settings = {"base": {"repo": "none/tiny", "revision": "0"}, "retrieval_floor": 0.0, "candidates": 3}
    (folder / "judge.json").write_text(json.dumps(settings))
    return folder, base.parent
