"""The yardstick of every speed figure: BERT-base through transformers, on one core."""

import time

import torch
from transformers import AutoModel, AutoTokenizer

BASELINE = "google-bert/bert-base-uncased"


def transformers_rate(texts: list[str], model_name: str = BASELINE) -> float:
    """Posts a CPU-second in fp32, in padded batches of 32."""
    torch.set_num_threads(1)
    tokenizer = AutoTokenizer.from_pretrained(model_name)
    model = AutoModel.from_pretrained(model_name).eval()

    def run(batch: list[str]) -> None:
        with torch.inference_mode():
            model(**tokenizer(batch, padding=True, truncation=True, return_tensors="pt"))

    run(texts[:4])
    start = time.process_time()
    for first in range(0, len(texts), 32):
        run(texts[first : first + 32])
    return len(texts) / (time.process_time() - start)
