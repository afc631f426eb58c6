"""The default embedding model: fetched from the Hugging Face Hub once, then read from its cache."""

import logging
import os
from pathlib import Path

from goldspan.schemas.errors import BadInput

MODEL = "all-MiniLM-L6-v2"
REPOSITORY = f"Xenova/{MODEL}"
FILES = ("tokenizer.json", "onnx/model.onnx")


def default_model() -> Path:
    """The model's folder, which is named for its revision."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

    cached = [try_to_load_from_cache(REPOSITORY, name) for name in FILES]
    if all(isinstance(path, str) for path in cached):
        return Path(str(cached[0])).parent
    try:
        # Offline this fails at once, whereas the download would retry for half a minute.
        get_hf_file_metadata(hf_hub_url(REPOSITORY, FILES[0]), timeout=30)
        logging.getLogger("goldspan").warning("Downloading %s (90 MB) from the Hugging Face Hub, once.", REPOSITORY)
        paths = [hf_hub_download(REPOSITORY, name) for name in FILES]
    except Exception as error:  # the hub's own errors, its HTTP client's and the disk's all mean the same here
        raise BadInput(
            f"The embedding model {REPOSITORY} is not cached, and the download failed ({type(error).__name__}).\n"
            "To run with no model: goldspan run --set retrieval.method=bm25"
        ) from None
    return Path(paths[0]).parent
