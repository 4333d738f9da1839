"""Huynh's two fully connected networks. Each returns one column of log odds."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, silu

_INPUT_NOISE_DEVIATION = 0.05


def build_dense_network(term_count: int, unit_count: int, dropout_rate: float) -> nn.Module:
    """Return M3: four hidden layers, the first of `unit_count` units and each next of half as many."""
    widths = [term_count, *(max(unit_count >> depth, 1) for depth in range(4))]
    layers = [layer for shape in pairwise(widths) for layer in (nn.Linear(*shape), nn.ReLU())]
    return nn.Sequential(*layers, nn.Dropout(dropout_rate), nn.Linear(widths[-1], 1))


class InteractionNetwork(nn.Module):
    """M4: three residual branches, whose outputs and products are concatenated with the input."""

    def __init__(self, term_count: int, unit_count: int, dropout_rate: float) -> None:
        super().__init__()
        self.dropout_rate = dropout_rate
        self.input_layers = nn.ModuleList(nn.Linear(term_count, unit_count) for _ in range(3))
        self.residual_layers = nn.ModuleList(nn.Linear(unit_count, unit_count) for _ in range(3))
        self.head = nn.Sequential(
            *(nn.Dropout(0.5), nn.Linear(term_count + 7 * unit_count, 32), nn.SiLU()),
            *(nn.Dropout(0.25), nn.Linear(32, 16), nn.SiLU()),
            *(nn.Dropout(0.25), nn.Linear(16, 1)),
        )

    def forward(self, terms: Tensor) -> Tensor:
        if self.training:
            terms = terms + _INPUT_NOISE_DEVIATION * torch.randn_like(terms)
        branches = []
        for input_layer, residual_layer in zip(self.input_layers, self.residual_layers):
            hidden = silu(input_layer(terms))
            residual = silu(residual_layer(dropout(hidden, self.dropout_rate, self.training)))
            branches.append(dropout(hidden + residual, self.dropout_rate, self.training))
        a, b, c = branches
        return self.head(torch.cat([terms, a, b, c, a * b, b * c, a * c, a * b * c], dim=1))
