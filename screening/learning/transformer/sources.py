"""Getting a model's files into a folder."""

import zipfile
from pathlib import Path, PurePosixPath

from screening.learning.transformer import WEIGHTS, Unusable

MAX_BYTES = 3 * 2**30
NOT_A_MODEL = "This file is neither a saved scorer nor a model's folder in a ZIP."
_OLDER_WEIGHTS = "pytorch_model.bin"
_SMALL_FILES = (
    *("config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"),
    *("added_tokens.json", "vocab.txt", "vocab.json", "merges.txt"),
    *("spm.model", "spiece.model", "sentencepiece.bpe.model"),
)


def from_hub(name: str, *, may_download: bool) -> Path:
    """Only the name leaves the machine. A model that was fetched before needs no network."""
    from huggingface_hub import snapshot_download

    for offline in (True, False) if may_download else (True,):
        for weights in (WEIGHTS, _OLDER_WEIGHTS):
            try:
                wanted = [*_SMALL_FILES, weights]
                folder = snapshot_download(name, allow_patterns=wanted, local_files_only=offline)
            except Exception:  # the client has a dozen errors for a model that it cannot get
                continue
            if (Path(folder) / weights).exists():
                return Path(folder)
    if not may_download:
        raise Unusable(f"{name} is not on this server yet. An admin must train with it first.")
    raise Unusable(
        f"Cannot download {name} from Hugging Face. Check the name and the network, or copy the "
        "model's folder to this site and use that."
    )


def from_zip(file: Path, folder: Path) -> Path:
    """Takes the files of a model, wherever in the archive they are, and nothing else."""
    try:
        with zipfile.ZipFile(file) as archive:
            names = [PurePosixPath(name) for name in archive.namelist()]
            # A training folder also holds checkpoints, further down.
            top = min((n for n in names if n.name == "config.json"), key=lambda n: len(n.parts))
            wanted = {top.with_name(name) for name in (*_SMALL_FILES, WEIGHTS, _OLDER_WEIGHTS)}
            parts = [part for part in archive.infolist() if PurePosixPath(part.filename) in wanted]
            if sum(part.file_size for part in parts) > MAX_BYTES:
                raise Unusable(f"The model is over {MAX_BYTES // 2**30} GB, which is the limit.")
            for part in parts:
                part.filename = PurePosixPath(part.filename).name
                archive.extract(part, folder)
    except (ValueError, RuntimeError):  # it has no config.json, or a password
        raise Unusable(NOT_A_MODEL) from None
    return folder
