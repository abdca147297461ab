# The real package would bring in all of transformers; see the stub beside this one.
import numpy as np

class SentenceTransformer:
    def __init__(self, model_name_or_path: str, *, device: str | None = None) -> None: ...
    def encode(
        self,
        inputs: list[str],
        /,
        *,
        normalize_embeddings: bool = False,
        show_progress_bar: bool | None = None,
    ) -> np.ndarray: ...
