"""The paper's experiment: a few labels a class, the rest of train unlabelled, scored on test."""

import logging
import random
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import torch
from sklearn.metrics import f1_score
from torch import Tensor, nn

from ...models.onnx.device import Device
from ...models.scorer import Scorer
from ...schemas.records import Example
from ..nn.network import best_device
from ..nn.pretrained import Pretrained
from .algorithm import Guess, OneClass
from .augment import wordnet_synonyms
from .balance import BalancedOneClass
from .classifier import Classifier
from .dataset import Dataset
from .loop import Posts, train
from .method import Method
from .readers import InputReader, TokenReader, TrunkReader
from .start import Prototypes, logistic_head, name_as_text

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FewShotFigures:
    """In percent."""

    accuracy: float
    macro_f1: float


@dataclass(frozen=True)
class Check:
    """The figures on dev after a step, and the pseudo-labels since the check before."""

    step: int
    dev: FewShotFigures
    guessed: int
    accepted: list[int]  # of each class
    right: list[int]  # of those, how many match a label that training does not see


@dataclass(frozen=True)
class Trial:
    """The experiment with one method and one seed."""

    model: Classifier
    start: Classifier  # from the labels alone
    steps: int
    accepted_share: float
    checks: list[Check]


def make_reader(method: Method, bundle: Path | None) -> InputReader:
    synonyms = wordnet_synonyms() if method.augment else {}
    if method.pretrained:
        return TokenReader(Pretrained.load(method.pretrained), method.max_tokens, synonyms)
    return TrunkReader(
        Scorer.from_folder(bundle, Device(torch.get_num_threads())),
        method.max_tokens,
        synonyms,
        method.pool_views,
    )


def run_few_shot(
    data: Dataset, reader: InputReader, method: Method, shots: int, seed: int
) -> Trial:
    labelled = data.draw_shots(shots, random.Random(seed))
    texts = [example.text for example in labelled]
    targets = torch.eye(len(data.classes))[data.indices(labelled)]
    unlabelled = data.unlabelled(method.unlabelled_posts, without=texts)

    torch.manual_seed(seed)
    device = best_device()
    start, model = reader.classifier(0).to(device), reader.classifier(method.dropout).to(device)
    heads = _heads(start, reader, method, data, Posts(texts, targets, unlabelled))
    start.top.heads, model.top.heads = (head.to(device) for head in heads)
    task, draw_weights = OneClass(method), None
    if method.balance and unlabelled:
        task = BalancedOneClass(method, model.predict(reader.plain(unlabelled)).argmax(1))
        draw_weights = task.draw_weights

    checks: list[Check] = []
    hidden_classes = data.hidden_classes(unlabelled)

    def dev_accuracy(model: Classifier, step: int) -> float:
        dev = score(model, reader, data, data.dev)
        log.info("Step %d: accuracy on dev %.1f", step, dev.accuracy)
        checks.append(Check(step, dev, *_tally(task.guesses, hidden_classes, len(data.classes))))
        task.guesses.clear()
        return dev.accuracy

    posts = Posts(texts, targets, unlabelled, draw_weights)
    outcome = train(model, task, posts, reader, method, seed, dev_accuracy if data.dev else None)
    accepted_share = outcome.accepted / max(outcome.guessed, 1)
    return Trial(outcome.model, start, outcome.steps, accepted_share, checks)


def _tally(
    guesses: Sequence[Guess], hidden_classes: Sequence[int | None], classes: int
) -> tuple[int, list[int], list[int]]:
    accepted, right = [0] * classes, [0] * classes
    for post, guessed_class, is_accepted in guesses:
        accepted[guessed_class] += is_accepted
        right[guessed_class] += is_accepted and guessed_class == hidden_classes[post]
    return len(guesses), accepted, right


def _heads(
    encoder: Classifier, reader: InputReader, method: Method, data: Dataset, posts: Posts
) -> tuple[nn.Linear, nn.Linear]:
    """The head that the labels alone give, and the one that training starts from."""

    def embed(texts: Sequence[str]) -> Tensor:
        return encoder.embeddings(reader.plain(texts))

    if method.head_start == "random":
        head = nn.Linear(encoder.top.shape.width, len(data.classes))
        return head, deepcopy(head)
    labelled = embed(posts.labelled)
    if method.head_start == "logistic":
        head = logistic_head(labelled, posts.targets)
        return head, deepcopy(head)
    pool = embed([*posts.labelled, *posts.unlabelled])
    names = embed([name_as_text(name) for name in data.classes]) if method.class_names else None
    prototypes = Prototypes.from_labels(labelled, posts.targets, pool, names)
    return prototypes.head(), prototypes.refined(pool, method.prototype_rounds).head()


def score(
    model: Classifier, reader: InputReader, data: Dataset, examples: Sequence[Example]
) -> FewShotFigures:
    """Macro-F1 is over the whole set, and over the classes that occur in it or are predicted."""
    predicted = model.predict(reader.plain([example.text for example in examples])).argmax(1)
    gold = torch.tensor(data.indices(examples))
    accuracy = (predicted == gold).double().mean().item()
    return FewShotFigures(100 * accuracy, 100 * float(f1_score(gold, predicted, average="macro")))
