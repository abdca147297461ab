"""Where the default sentence encoder comes from: all-MiniLM-L6-v2 (Apache 2.0), as quantised ONNX."""

import logging
from pathlib import Path

from .errors import TextError

DEFAULT = "Xenova/all-MiniLM-L6-v2"
FILES = ("onnx/model_quantized.onnx", "tokenizer.json")


def is_fetched(folder: Path) -> bool:
    return all((folder / name).is_file() for name in FILES)


def fetch(folder: Path) -> None:
    """Downloads 24 MB from the Hugging Face hub. Each file appears whole or not at all."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.utils import disable_progress_bars  # pyright: ignore[reportPrivateImportUsage]

    disable_progress_bars()
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        get_hf_file_metadata(hf_hub_url(DEFAULT, FILES[0]))  # it fails at once, where a download keeps trying
        for name in FILES:
            hf_hub_download(DEFAULT, name, local_dir=folder)
    except Exception as error:  # its own, those of whichever HTTP client it uses, and the disk's
        raise TextError(f"Cannot fetch the text encoder {DEFAULT} ({type(error).__name__}).") from error
