"""The format of a saved model's folder, which can be checked without loading torch."""

from ..data.folder import FolderFormat

MODEL = FolderFormat("model", version=1, remedy="write one with `mednet train DIR`")
