"""Where the classification layer starts, before any step of training."""

import re

import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn


def linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0])
    layer.load_state_dict({"weight": weight, "bias": bias})
    return layer


def logistic_head(labelled: Tensor, targets: Tensor, centre: Tensor) -> nn.Linear:
    scale = (labelled - centre).norm(dim=1).mean()
    model = LogisticRegression(C=30, max_iter=1000)
    model.fit(((labelled - centre) / scale).numpy(), targets.argmax(1).numpy())
    weight, bias = torch.tensor(model.coef_).float() / scale, torch.tensor(model.intercept_).float()
    if len(weight) == 1:  # two classes get a single logit
        weight, bias = torch.cat([-weight, weight]) / 2, torch.cat([-bias, bias]) / 2
    return linear(weight, bias - weight @ centre)


def name_as_text(name: str) -> str:
    return re.sub(r"[_/-]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()
