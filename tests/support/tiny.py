"""A real but tiny encoder, and invented posts that it can learn in seconds."""

import random

import torch
from tokenizers import (
    ByteLevelBPETokenizer,
    Tokenizer,
    models,
    normalizers,
    pre_tokenizers,
    processors,
)
from transformers import AutoModel, BertConfig, BertModel, DebertaConfig

import crisis_triage.training.nn.pretrained  # noqa: F401  (lets DeBERTa be imported)
from crisis_triage.feeds.files.labels import read_label
from crisis_triage.training.data.corpus import Part

KINDS = [
    ("trapped roof rescue stuck attic boat", ["SearchAndRescue"], "Critical"),
    ("evacuate leave order uphill immediately zone", ["MovePeople", "Official"], "High"),
    ("rain forecast wind tomorrow showers gusts", ["Weather"], "Medium"),
    ("praying thoughts hearts sad love strength", ["Sentiment"], "Low"),
    ("pizza football album selfie coffee shoes", ["Irrelevant"], "Low"),
]
FILLER = ["the", "we", "in", "at", "now", "here", "and", "all", "today", "town", "river", "lane"]


def labelled_posts(events, each=100, seed=0):
    generator = random.Random(seed)
    rows = []
    for event in events:
        for index in range(each):
            words, types, priority = KINDS[index % len(KINDS)]
            text = generator.choices(words.split(), k=3)
            text += generator.choices(FILLER, k=generator.randint(1, 8))
            generator.shuffle(text)
            row = {"id": f"{event}-{index}", "event": event, "text": " ".join(text)}
            rows.append(row | {"types": types, "priority": priority})
    return rows


def parts(each=100):
    """Posts to train a bundle on."""
    return {
        part: [post for row in labelled_posts(events, each) for post in read_label(row)]
        for part, events in ((Part.TRAIN, "ab"), (Part.DEV, "e"))
    }


WORDS = ["[UNK]", "[CLS]", "[SEP]", *FILLER, *" ".join(kind[0] for kind in KINDS).split()]
SIZES = {"vocab_size": len(WORDS), "hidden_size": 32, "intermediate_size": 64}


def word_tokenizer():
    tokenizer = Tokenizer(models.WordLevel({w: i for i, w in enumerate(WORDS)}, "[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    return tokenizer


def save_encoder(folder):
    torch.manual_seed(0)
    config = BertConfig(
        **SIZES, num_attention_heads=2, num_hidden_layers=3, max_position_embeddings=128
    )
    BertModel(config).save_pretrained(folder)
    word_tokenizer().save(str(folder / "tokenizer.json"))
    return folder


def save_deberta(folder):
    """As microsoft/deberta-base is: relative attention alone, and no tokenizer.json."""
    bpe = ByteLevelBPETokenizer()
    special = ["[PAD]", "[CLS]", "[SEP]", "[UNK]", "[MASK]"]
    texts = [row["text"] for row in labelled_posts("a", 500)]
    bpe.train_from_iterator(texts, 600, special_tokens=special, show_progress=False)
    torch.manual_seed(0)
    config = DebertaConfig(
        **SIZES | {"vocab_size": bpe.get_vocab_size()},
        num_attention_heads=2,
        num_hidden_layers=1,
        relative_attention=True,
        position_biased_input=False,
        pos_att_type="c2p|p2c",
        type_vocab_size=0,
        initializer_range=0.1,
    )
    AutoModel.from_config(config).save_pretrained(folder)
    bpe.save_model(str(folder))
    return folder


def save_language_model(folder):
    """An untrained GPT-Neo, which writes this vocabulary's words at random."""
    from transformers import GPTNeoConfig, GPTNeoForCausalLM, PreTrainedTokenizerFast

    torch.manual_seed(0)
    config = GPTNeoConfig(
        **SIZES,
        num_heads=2,
        num_layers=2,
        attention_types=[[["global", "local"], 1]],
        bos_token_id=1,
        eos_token_id=2,
    )
    GPTNeoForCausalLM(config).save_pretrained(folder)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=word_tokenizer(), eos_token="[SEP]")
    tokenizer.save_pretrained(folder)
    return folder


def recipe_text(encoder, epochs=12):
    return f"""
name = "tiny"
supplement = false
window_tokens = 32
folds = 2

[encoder]
pretrained = "{encoder}"
top_layers = 1
dropout = 0.1
schedule = {{ epochs = {epochs}, rate = 3e-3, head_rate = 3e-2 }}
"""


def screen_recipe_text(start):
    """The first exit has so wide a margin that it leaves some harmless posts to the second."""
    return f"""
method = "screen"
name = "screened"
start = "{start}"
supplement = false

[[exits]]
depth = 0
width = 32
least_margin = 6
schedule = {{ epochs = 3, rate = 5e-3 }}

[[exits]]
depth = 1
width = 32
schedule = {{ epochs = 4, rate = 5e-3 }}
"""


def habit_posts(event, each=100, seed=0):
    """An event whose analysts also call weather posts Advice, and have categories of their own."""
    rows = labelled_posts([event], each, seed)
    for row in rows:
        row["category"] = "help" if row["priority"] in ("Critical", "High") else "other"
        if row["types"] == ["Weather"]:
            row["types"] = ["Weather", "Advice"]
    return rows
