"""The transformer scorer. Its modules need the optional extra, and this one does not."""

import os
from importlib.util import find_spec

# ONNX Runtime and the hub's client report their use unless told, before they load, not to.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

# Pretrained on clinical notes, and the model of Lee et al.
DEFAULT_MODEL = "emilyalsentzer/Bio_ClinicalBERT"
QUICK_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
# What a stored scorer consists of. None of these files runs code when it is read.
TOKENIZER, WEIGHTS = "tokenizer.json", "model.safetensors"
FILES = ("config.json", "tokenizer_config.json", TOKENIZER, WEIGHTS)
# Made here from those, and never taken from another site.
INT8 = "int8.onnx"


class Unusable(Exception):
    """Why a model cannot be used, in words for the user."""


def is_installed() -> bool:
    return all(map(find_spec, ("torch", "transformers", "onnxruntime", "onnxscript")))
