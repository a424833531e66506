"""DeBERTa-v3 in torch, frozen but for a low-rank adapter. It computes what `judge.graph` does, before quantisation."""

import json
import math
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional

from truehit.judge.tokens import MARKS, PAIR_WINDOW, PairTokens, position_rows
from truehit.judge.training.frozen import frozen_product

_WORDS = "embeddings.word_embeddings.weight"


class AdaptedModel:
    """`tuned` holds exactly the tensors of an adapter file: low-rank pairs, biases, norms, marks and two heads."""

    def __init__(self, base: Path, *, rank: int, device: str, adapter: Path | None = None) -> None:
        self.config = json.loads((base / "config.json").read_bytes())
        self.device = device
        published = load_file(base / "model.safetensors")
        frozen = {name.removeprefix("deberta."): t.float() for name, t in published.items() if t.is_floating_point()}
        tuned = load_file(adapter) if adapter else self._new_adapter(frozen, rank)
        self.tuned = {
            name: tensor.to(device, torch.float32, copy=True).requires_grad_() for name, tensor in tuned.items()
        }
        self._weights = {name: tensor.to(device) for name, tensor in frozen.items()} | self.tuned
        layers = [name.removesuffix(".up") for name in tuned if name.endswith(".up")]
        self._products = {layer: frozen_product(self._weights.pop(f"{layer}.weight")) for layer in layers}
        self._rows = torch.from_numpy(position_rows(self.config)).to(device)

    def _new_adapter(self, frozen: dict[str, Tensor], rank: int) -> dict[str, Tensor]:
        width = self.config["hidden_size"]
        adapter = {"marks": torch.zeros(MARKS, width), "lasting.weight": torch.zeros(1, width)}
        adapter["lasting.bias"] = torch.full([1], 2.0)
        for name, tensor in frozen.items():
            if tensor.dim() == 1 or name.startswith("classifier"):
                adapter[name] = tensor
            elif "embeddings" not in name:
                layer, (outputs, inputs) = name.removesuffix(".weight"), tensor.shape
                adapter[f"{layer}.down"] = torch.randn(rank, inputs) / math.sqrt(inputs)
                adapter[f"{layer}.up"] = torch.zeros(outputs, rank)
        return adapter

    def save_adapter(self, path: Path) -> None:
        save_file({name: tensor.detach().half().cpu() for name, tensor in self.tuned.items()}, path)

    def _dense(self, x: Tensor, name: str) -> Tensor:
        rows = x.flatten(0, -2)
        output = self._products[name](rows) + self.tuned[f"{name}.bias"]
        return output.addmm_(rows @ self.tuned[f"{name}.down"].T, self.tuned[f"{name}.up"].T).unflatten(0, x.shape[:-1])

    def _norm(self, x: Tensor, name: str) -> Tensor:
        gain, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return functional.layer_norm(x, gain.shape, gain, bias, self.config["layer_norm_eps"])

    def _attention(self, x: Tensor, positions: Tensor, mask: Tensor, layer: str) -> Tensor:
        def by_head(vectors: Tensor, part: str) -> Tensor:
            projected = self._dense(vectors, f"{layer}.attention.self.{part}_proj")
            return projected.unflatten(-1, (self.config["num_attention_heads"], -1)).movedim(-2, 0).contiguous()

        def by_distance(vectors: Tensor, table: Tensor) -> Tensor:
            product = (vectors.flatten(1, 2) @ table.mT).unflatten(1, (texts, length)).flatten(2)
            shifted = product[..., length - 1 : length - 1 + length * (2 * length - 1)]
            return shifted.unflatten(2, (length, -1))[..., :length]

        texts, length, _ = x.shape
        query, key, value = (by_head(x, part) for part in ("query", "key", "value"))
        to_position = by_distance(query, by_head(positions[:-1].flip(0), "key"))
        from_position = by_distance(key, by_head(positions[1:], "query")).mT
        scores = (query @ key.mT + to_position + from_position) / math.sqrt(3 * query.shape[-1]) + mask
        return (scores.softmax(-1) @ value).movedim(0, -2).flatten(2)

    def log_odds(self, batch: list[PairTokens]) -> tuple[Tensor, Tensor]:
        """That each pair is safe, and that both its texts have a lasting answer."""
        length = max(len(tokens.ids) for tokens in batch)
        padded = [[part + [0] * (length - len(part)) for part in tokens] for tokens in batch]
        ids, marks = torch.tensor(padded, device=self.device).unbind(1)
        mask = (ids == 0)[:, None, :] * -1e4
        x = self._norm(self._weights[_WORDS][ids] + self._weights["marks"][marks], "embeddings.LayerNorm")

        # Only the distances that occur in this batch are projected, not the table's 512 rows.
        rows = self._rows[PAIR_WINDOW - length : PAIR_WINDOW + length + 1]
        positions = self._norm(self._weights["encoder.rel_embeddings.weight"][rows], "encoder.LayerNorm")
        layers = self.config["num_hidden_layers"]
        for number in range(layers):
            layer = f"encoder.layer.{number}"
            attended = self._attention(x, positions, mask, layer)
            if number == layers - 1:
                x, attended = x[:, 0], attended[:, 0]
            x = x + self._dense(attended, f"{layer}.attention.output.dense")
            x = self._norm(x, f"{layer}.attention.output.LayerNorm")
            inner = functional.gelu(self._dense(x, f"{layer}.intermediate.dense"))
            x = self._norm(x + self._dense(inner, f"{layer}.output.dense"), f"{layer}.output.LayerNorm")

        pooled = functional.gelu(self._dense(x, "pooler.dense"))
        logits = functional.linear(pooled, self.tuned["classifier.weight"], self.tuned["classifier.bias"])
        entailment = self.config["label2id"]["entailment"]
        others = [label for label in range(logits.shape[1]) if label != entailment]
        same = logits[:, entailment] - logits[:, others].logsumexp(1)
        lasting = functional.linear(x, self.tuned["lasting.weight"], self.tuned["lasting.bias"])[:, 0]
        return -torch.stack([-same, -lasting, -same - lasting]).logsumexp(0), lasting
