"""Times GPTCache with SQLite, FAISS and MiniLM on ONNX Runtime. `crowded` runs this in its virtualenv."""

import json
import sys
import tempfile
from time import perf_counter

import faiss
import numpy as np
import onnxruntime
from gptcache import Cache, Config
from gptcache.adapter.api import get
from gptcache.manager import manager_factory
from gptcache.processor.pre import get_prompt
from gptcache.similarity_evaluation import SearchDistanceEvaluation
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

MODEL, WIDTH = "Xenova/all-MiniLM-L6-v2", 384
tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
tokenizer.no_padding()
# With their default threads, FAISS and the runtime spin against each other and a hit takes several times as long.
faiss.omp_set_num_threads(1)
options = onnxruntime.SessionOptions()
options.add_session_config_entry("session.force_spinning_stop", "1")
session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), options)


def embed(text: str, **_: object) -> np.ndarray:
    ids = np.array([tokenizer.encode(text).ids])
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    return session.run(None, inputs)[0][0].mean(axis=0)


job = json.load(sys.stdin)
with tempfile.TemporaryDirectory() as folder:
    store = manager_factory("sqlite,faiss", folder, max_size=2 * job["size"], vector_params={"dimension": WIDTH})
    # Its search reads every vector, so the fillers' values change nothing. They go straight into its index, which
    # leaves its table small: that is in its favour.
    fillers = np.random.default_rng(0).normal(size=(job["size"] - len(job["pairs"]), WIDTH)).astype(np.float32)
    fillers /= np.linalg.norm(fillers, axis=1, keepdims=True)
    store.v._index.add_with_ids(fillers, np.arange(len(fillers)) + 10**6)
    for _, cached in job["pairs"]:
        store.save(cached, "An answer.", embed(cached))
    cache = Cache()
    cache.init(
        pre_embedding_func=get_prompt,
        embedding_func=embed,
        data_manager=store,
        similarity_evaluation=SearchDistanceEvaluation(),
        config=Config(similarity_threshold=0.8),
    )
    seconds = []
    for new, _ in job["pairs"]:
        started = perf_counter()
        if get(new, cache_obj=cache):
            seconds.append(perf_counter() - started)
    print(json.dumps(seconds))
    store.close = lambda: None  # It would write its index at exit, when the folder is gone.
