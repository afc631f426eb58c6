"""The baseline for agent.py: index a SQuAD file's paragraphs in Chroma, and query it one question at a time.

Texts are padded to 256 tokens, as Chroma's default embedder pads them. It traces, answers and stores nothing.

    python benchmarks/plain_rag.py SQUAD_FILE MODEL_FOLDER INDEX_FOLDER
"""

import json
import os
import sys
from pathlib import Path


def main(squad: Path, model: Path, index: Path) -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import chromadb
    import numpy as np
    import onnxruntime
    from tokenizers import Padding, Tokenizer, Truncation

    settings = Tokenizer.from_file(model / "tokenizer.json")
    settings.truncation, settings.padding = Truncation(256), Padding(length=256)
    tokenizer = settings.compile()
    session = onnxruntime.InferenceSession(model / "onnx/model.onnx", providers=["CPUExecutionProvider"])

    def embed(texts):
        encoded = [tokenizer.encode(text) for text in texts]
        ids, mask = np.array([e.ids for e in encoded]), np.array([e.attention_mask for e in encoded])
        states = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})[0]
        return ((states * mask[..., None]).sum(axis=1) / mask.sum(axis=1, keepdims=True)).astype(np.float32)

    paragraphs = [
        paragraph for article in json.loads(squad.read_bytes())["data"] for paragraph in article["paragraphs"]
    ]
    client = chromadb.PersistentClient(index, chromadb.Settings(anonymized_telemetry=False))
    collection = client.create_collection("plain", configuration={"hnsw": {"space": "cosine"}}, embedding_function=None)
    for at in range(0, len(paragraphs), 32):
        texts = [paragraph["context"] for paragraph in paragraphs[at : at + 32]]
        collection.add(ids=[str(at + n) for n in range(len(texts))], embeddings=embed(texts), documents=texts)
    hits = [
        collection.query(embed([qa["question"]]), n_results=4)["ids"][0][0] == str(row)
        for row, paragraph in enumerate(paragraphs)
        for qa in paragraph["qas"]
    ]
    print(f"right paragraph first: {sum(hits) / len(hits):.3f}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
