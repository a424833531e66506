"""Writes int8 ONNX graphs of BERT and DeBERTa-v3 straight from their weights, with no torch.

Both take word vectors, shaped (texts, tokens, width), and no mask: a batch holds texts of one length. Each token's
activations are quantised on their own scale. Together these make a text's result independent of the rest of its batch.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from truehit.judge.tokens import PAIR_WINDOW, position_rows

Weights = dict[str, np.ndarray]
Config = dict[str, Any]

_RUNTIME_OPS = {"MatMulIntegerToFloat", "FusedMatMul"}
WEIGHT_LEVELS = 64  # On AVX2, sums of two 8-bit products saturate at 16 bits; weights in this range never reach that.


class _Graph:
    def __init__(self, weights: Weights, config: Config) -> None:
        self.weights, self.config = weights, config
        self.width, self.heads = config["hidden_size"], config["num_attention_heads"]
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node and name its output. An input is the name of a value, or a constant."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        domain = "com.microsoft" if kind in _RUNTIME_OPS else ""
        self.nodes.append(helper.make_node(kind, names, [f"v{len(self.nodes)}"], domain=domain, **attributes))
        return self.nodes[-1].output[0]

    def constant(self, value: Any) -> str:
        array = np.asarray(value, np.int64 if isinstance(value, int | list) else None)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def parameters(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def dense(self, x: str, *names: str) -> list[str]:
        """Apply each named layer to `x`, which is quantised once."""
        peak = self.op("ReduceMax", self.op("Abs", x), [-1])
        step, zero = np.float32(1 / 127), np.uint8(128)
        levels = self.op("QuantizeLinear", self.op("Div", x, peak), step, zero)
        outputs = []
        for name in names:
            weight, bias = self.parameters(name)
            scale = np.maximum(np.abs(weight).max(axis=1), 1e-12) / WEIGHT_LEVELS
            product = self.op(
                "MatMulIntegerToFloat", levels, np.rint(weight.T / scale).astype(np.int8), step, scale, zero
            )
            outputs.append(self.op("Add", self.op("Mul", product, peak), bias))
        return outputs

    def head(self, first_token: str, name: str) -> str:
        weight, bias = self.parameters(name)
        return self.op("Add", self.op("ReduceSum", self.op("Mul", first_token, weight), [-1], keepdims=0), bias)

    def norm(self, x: str, name: str) -> str:
        return self.op("LayerNormalization", x, *self.parameters(name), epsilon=self.config["layer_norm_eps"])

    def by_head(self, x: str) -> str:
        return self.op("Transpose", self.op("Reshape", x, [0, 0, self.heads, -1]), perm=[0, 2, 1, 3])

    def attention(self, x: str, names: list[str], scores: Callable[[str, str], str]) -> str:
        query, key, value = map(self.by_head, self.dense(x, *names))
        mixed = self.op("MatMul", self.op("Softmax", scores(query, key)), value)
        return self.op("Reshape", self.op("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, -1])

    def feed_forward(self, x: str, attended: str, layer: str) -> str:
        x = self.op("Add", x, *self.dense(attended, f"{layer}.attention.output.dense"))
        x = self.norm(x, f"{layer}.attention.output.LayerNorm")
        inner = self.op("Gelu", *self.dense(x, f"{layer}.intermediate.dense"))
        return self.norm(self.op("Add", x, *self.dense(inner, f"{layer}.output.dense")), f"{layer}.output.LayerNorm")

    def length(self) -> str:
        return self.op("Shape", "words", start=1, end=2)

    def model(self, output: str, *more_inputs: Any) -> ModelProto:
        words = helper.make_tensor_value_info("words", TensorProto.FLOAT, ["texts", "tokens", self.width])
        result = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "truehit", [words, *more_inputs], [result], self.constants)
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, ir_version=10, opset_imports=opsets)


def embedder_graph(weights: Weights, config: Config) -> ModelProto:
    """BERT, ending in the mean of its token vectors at unit length."""
    g = _Graph(weights, config)
    positions = weights["embeddings.position_embeddings.weight"] + weights["embeddings.token_type_embeddings.weight"][0]
    x = g.norm(g.op("Add", "words", g.op("Slice", positions, [0], g.length())), "embeddings.LayerNorm")

    def scores(query: str, key: str) -> str:
        return g.op("FusedMatMul", query, key, transB=1, alpha=(g.width / g.heads) ** -0.5)

    for number in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{number}"
        names = [f"{layer}.attention.self.{part}" for part in ("query", "key", "value")]
        x = g.feed_forward(x, g.attention(x, names, scores), layer)
    return g.model(g.op("LpNormalization", g.op("ReduceMean", x, [1], keepdims=0)))


class _RelativeScores:
    """DeBERTa's attention scores: content to content, content to position and position to content."""

    def __init__(self, g: _Graph) -> None:
        self.g = g
        table = g.weights["encoder.rel_embeddings.weight"]
        gain, bias = g.parameters("encoder.LayerNorm")
        spread = np.sqrt(table.var(-1, keepdims=True) + g.config["layer_norm_eps"])
        self.positions = (table - table.mean(-1, keepdims=True)) / spread * gain + bias

        self.tokens = g.length()
        before, span = g.op("Sub", self.tokens, 1), g.op("Mul", self.tokens, 2)
        first, last = g.op("Sub", PAIR_WINDOW, before), g.op("Add", PAIR_WINDOW + 1, self.tokens)
        rows = position_rows(g.config)
        self.ahead, self.behind = g.op("Slice", rows, first, last), g.op("Slice", rows[::-1], first, last)
        stride = g.op("Sub", span, 1)
        self.skew_range = before, g.op("Add", before, g.op("Mul", self.tokens, stride))
        self.skew_shape = g.op("Concat", [0, 0], self.tokens, stride, axis=0)

    def _by_distance(self, x: str, projection: str, rows: str, scale: float) -> str:
        """Each token against each distance; then row i is shifted by i, which turns distances into token numbers."""
        g = self.g
        weight, bias = g.parameters(projection)
        table = (self.positions @ weight.T + bias).reshape(len(self.positions), g.heads, -1).transpose(1, 0, 2)
        product = g.op("FusedMatMul", x, g.op("Gather", table, rows, axis=1), transB=1, alpha=scale)
        flat = g.op("Slice", g.op("Reshape", product, [0, 0, -1]), *self.skew_range, [2])
        return g.op("Slice", g.op("Reshape", flat, self.skew_shape), [0], self.tokens, [3])

    def __call__(self, names: list[str], query: str, key: str) -> str:
        g = self.g
        scale = (3 * g.width / g.heads) ** -0.5
        to_position = self._by_distance(query, names[1], self.behind, scale)
        from_position = g.op("Transpose", self._by_distance(key, names[0], self.ahead, scale), perm=[0, 1, 3, 2])
        return g.op("Sum", g.op("FusedMatMul", query, key, transB=1, alpha=scale), to_position, from_position)


def cross_encoder_graph(weights: Weights, config: Config) -> ModelProto:
    """A DeBERTa-v3 NLI classifier, ending in the log-odds of entailment.

    An adapter adds a second head: whether both texts have a lasting answer, with no need of the clock or an earlier
    turn. The result is then the log-odds that both hold, followed by the second head's own.
    """
    g = _Graph(weights, config)
    x = g.norm(g.op("Add", "words", g.op("Gather", weights["marks"], "marks")), "embeddings.LayerNorm")
    scores = _RelativeScores(g)
    for number in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{number}"
        names = [f"{layer}.attention.self.{part}_proj" for part in ("query", "key", "value")]
        attended = g.attention(x, names, partial(scores, names))
        if number == config["num_hidden_layers"] - 1:  # Only the first token is read from here on.
            x, attended = (g.op("Slice", value, [0], [1], [1]) for value in (x, attended))
        x = g.feed_forward(x, attended, layer)

    pooled = g.op("Gelu", *g.dense(x, "pooler.dense"))
    logits = g.head(pooled, "classifier")
    entailment = config["label2id"]["entailment"]
    others = g.op(
        "Gather", logits, [label for label in range(len(weights["classifier.bias"])) if label != entailment], axis=1
    )
    odds = g.op("Sub", g.op("Gather", logits, entailment, axis=1), g.op("ReduceLogSumExp", others, [1], keepdims=0))
    if "lasting.weight" in weights:
        same, lasting = (g.op("Reshape", each, [-1, 1]) for each in (odds, g.head(x, "lasting")))
        against = [g.op("Neg", same), g.op("Neg", lasting)]
        failures = g.op("Concat", *against, g.op("Add", *against), axis=1)
        odds = g.op("Concat", g.op("Neg", g.op("ReduceLogSumExp", failures, [1])), lasting, axis=1)
    return g.model(odds, helper.make_tensor_value_info("marks", TensorProto.INT64, ["texts", "tokens"]))
