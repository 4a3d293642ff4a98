"""A Hugging Face encoder with a classification layer, at full precision."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from numpy.typing import NDArray

from screening.learning.transformer import INT8, TOKENIZER, Unusable
from screening.learning.transformer.quantising import quantise
from screening.learning.transformer.windows import TOKENS_FOR_A_CPU, Windows, scores

LONGEST_WINDOW = 512
_TOKENS_FOR_A_GPU = 16_384
# The key of config.json that says which of the model's labels is the event.
_EVENT = "chartsift_event"
# No code from the folder is run, and nothing that it names is fetched.
_CLOSED: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


class Classifier(torch.nn.Module):
    """Takes windows of tokens, and gives the log odds of the event in each."""

    def __init__(self, folder: Path, label: str = "", *, to_train: bool = False) -> None:
        super().__init__()
        try:
            config = transformers.AutoConfig.from_pretrained(folder, **_CLOSED)
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **_CLOSED)
            self.model, loaded = transformers.AutoModelForSequenceClassification.from_pretrained(
                folder,
                config=config,
                dtype=torch.float32,
                attn_implementation="eager",
                weights_only=True,
                output_loading_info=True,
                **_CLOSED,
            )
            lengths = self.tokenizer.model_max_length, config.max_position_embeddings
            self.tokenizer.backend_tokenizer.enable_truncation(min(*lengths, LONGEST_WINDOW))
        except Exception as error:  # each of the formats has errors of its own
            raise Unusable(
                f"The model could not be read ({type(error).__name__}). It must be a Hugging Face "
                "encoder with its config.json, weights and tokenizer, and no code of its own."
            ) from None
        self._check(loaded["missing_keys"], to_train)
        self._tokenizer_json = self.tokenizer.backend_tokenizer.to_str()
        self.windows = Windows(self._tokenizer_json)
        self.event = _event_of(self.model.config, label)
        setattr(self.model.config, _EVENT, self.event)
        self.device = torch.device("cuda" if has_gpu() else "cpu")
        self.to(self.device).eval()

    def _check(self, missing: set[str], to_train: bool) -> None:
        """What a folder lacks, the library would make up."""
        if len(self.tokenizer) <= len(self.tokenizer.all_special_ids):
            raise Unusable("The model's folder lacks its tokenizer (tokenizer.json or vocab.txt).")
        encoder = f"{self.model.base_model_prefix}."
        if any(key.startswith(encoder) and "pooler" not in key for key in missing):
            raise Unusable("The model's weights do not fit its config.json.")
        if missing and not to_train:
            raise Unusable(
                "This model is not a fine-tuned classifier, so it cannot be used as it is. "
                "Import labels, and train it on them."
            )

    @property
    def event_name(self) -> str:
        return str(self.model.config.id2label[self.event])

    def forward(self, ids: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        logits: torch.Tensor = self.model(input_ids=ids, attention_mask=mask).logits.float()
        config = self.model.config
        if config.num_labels == 1 or config.problem_type == "multi_label_classification":
            return logits[:, self.event]
        others = [n for n in range(config.num_labels) if n != self.event]
        return logits[:, self.event] - logits[:, others].logsumexp(1)

    def engine(self, batches: list[NDArray[Any]]) -> list[NDArray[Any]]:
        with torch.no_grad():
            self.eval()
            return [self(torch.from_numpy(ids).to(self.device)).cpu().numpy() for ids in batches]

    def scores(self, texts: Sequence[str]) -> list[float]:
        tokens = TOKENS_FOR_A_CPU if self.device.type == "cpu" else _TOKENS_FOR_A_GPU
        return scores(texts, self.windows, self.engine, tokens)

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        (folder / TOKENIZER).write_text(self._tokenizer_json, encoding="utf-8")

    def save_int8(self, folder: Path) -> bool:
        """False for an architecture that ONNX cannot express. It then runs at full precision."""
        example = torch.tensor([self.windows.of("a few plain words")[0]] * 2)
        logging.getLogger("torch.onnx").setLevel(logging.ERROR)
        self.cpu().eval()
        try:
            with warnings.catch_warnings(action="ignore"):
                program = torch.onnx.export(
                    self,
                    (example,),
                    input_names=["ids"],
                    dynamic_shapes=({0: "windows", 1: "tokens"},),
                    verbose=False,
                )
        except torch.onnx.OnnxExporterError:
            return False
        finally:
            self.to(self.device)
        assert program is not None
        graph = program.model_proto
        quantise(graph)
        (folder / INT8).write_bytes(graph.SerializeToString())
        return True


def _event_of(config: Any, label: str) -> int:
    names = {str(name).casefold(): number for number, name in config.id2label.items()}
    if label.casefold() in names:
        return int(names[label.casefold()])
    if not label and getattr(config, _EVENT, None) in config.id2label:
        return int(getattr(config, _EVENT))
    if not label and config.num_labels <= 2:
        return int(config.num_labels - 1)
    listed = ", ".join(map(str, config.id2label.values()))
    raise Unusable(f"Say which of the model's labels is the event. It has: {listed[:500]}.")


def has_gpu() -> bool:
    return bool(torch.cuda.is_available())


def use_cores(cores: int) -> None:
    torch.set_num_threads(cores)
