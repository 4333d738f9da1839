"""Train the lung CT segmenter for a given time, on a GPU if there is one and else on the CPU."""

import argparse
import random
from collections.abc import Iterator
from math import cos, pi
from pathlib import Path
from time import monotonic

import torch
from torch import Tensor
from torch.nn import functional

from radiomics_outcome.segmentation.lung_ct_inputs import PromptKind

from .lesion_bank import LesionBank
from .network import PromptedUNet, load_network
from .sampling import Batch, sample_batch

_PROMPT_PROBABILITIES = (0.6, 0.18, 0.22)
_NODULE_PROBABILITY = 0.35
_REPORT_COUNT = 8
_PATCH_AXES = (1, 2, 3, 4)


def compute_dice(prediction: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """Return the soft Dice coefficient of each patch."""
    overlap = (prediction * target * weight).sum(_PATCH_AXES)
    return (2 * overlap + 1) / (((prediction + target) * weight).sum(_PATCH_AXES) + 1)


def compute_loss(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """Return the sum of the Dice loss and the cross-entropy."""
    cross_entropy = functional.binary_cross_entropy_with_logits(logits, target, weight)
    return 1 - compute_dice(logits.sigmoid(), target, weight).mean() + cross_entropy


def sample_validation_batches(bank: LesionBank, repeat_count: int) -> dict[str, Batch]:
    """Return fixed patches of the validation lesions, by cohort and prompt kind."""
    batches = {}
    for name, is_in_cohort in (("lung", ~bank.is_nodule), ("nodules", bank.is_nodule)):
        indices = (is_in_cohort & ~bank.is_training).nonzero()[:, 0].repeat(repeat_count)
        for kind in PromptKind:
            kinds = torch.full_like(indices, kind)
            batches[f"{name}/{kind.name.lower()}"] = sample_batch(bank, indices, kinds, False)
    return batches


def format_validation_dice(network: PromptedUNet, batches: dict[str, Batch]) -> str:
    """Return the mean Dice on the patches of each of `batches`."""
    network.eval()
    entries = []
    for name, batch in batches.items():
        with torch.no_grad():
            prediction = (network(batch.hu, batch.sides_mm, batch.prompt_kind) > 0).float()
        dice = compute_dice(prediction, (batch.target > 0.5).float(), batch.weight)
        entries.append(f"{name}={dice.mean():.3f}")
    network.train()
    return " ".join(entries)


def print_calibration_table(network: PromptedUNet, bank: LesionBank) -> None:
    """Print Dice and volume ratios from 3D boxes, by size and logit threshold.

    The validation tumours are too few for a median in each third, so training ones are included.
    """
    network.eval()
    for name, is_used in (
        ("lung", ~bank.is_nodule),
        ("nodules", bank.is_nodule & ~bank.is_training),
    ):
        indices = is_used.nonzero()[:, 0]
        batch = sample_batch(bank, indices, torch.full_like(indices, PromptKind.BOX), False)
        with torch.no_grad():
            logits = network(batch.hu, batch.sides_mm, batch.prompt_kind)
        target = batch.target * batch.weight
        volumes = target.sum(_PATCH_AXES) * batch.sides_mm.prod(dim=1)
        for rows in volumes.argsort().tensor_split(3):
            entries = []
            for threshold in (-1.5, -1, -0.5, 0, 0.5, 1, 1.5):
                prediction = (logits[rows] > threshold) * batch.weight[rows]
                dice = compute_dice(prediction, (target[rows] > 0.5).float(), batch.weight[rows])
                ratios = prediction.sum(_PATCH_AXES) / target[rows].sum(_PATCH_AXES)
                entries.append(f"{threshold}: {dice.mean():.3f}, {ratios.median():.2f}")
            side_mm = batch.sides_mm[rows].log().mean(dim=1).exp().median()
            print(f"{name}, field of {side_mm:.0f} mm | {' | '.join(entries)}")


def iter_batches(draw: Batch, batch_size: int, pass_count: int) -> Iterator[Batch]:
    """Yield `pass_count` shuffled passes over `draw`, with each batch flipped at random."""
    for _ in range(pass_count):
        for rows in torch.randperm(len(draw.hu)).split(batch_size):
            axes = [axis for axis in (2, 3, 4) if random.random() < 0.5]
            hu, target, weight = (t[rows].flip(axes) for t in (draw.hu, draw.target, draw.weight))
            yield Batch(hu, draw.sides_mm[rows], draw.prompt_kind[rows], target, weight)


def train_network(
    network: PromptedUNet, bank: LesionBank, duration_s: float, peak_rate: float, output_path: Path
) -> None:
    """Train for `duration_s` with a cosine schedule, saving the weights at each report."""
    is_gpu = bank.voxels.is_cuda
    # On a CPU a patch costs more than a training step on it, so each is used several times.
    batch_size, draw_size, pass_count = (64, 1024, 1) if is_gpu else (8, 64, 3)
    network.to(bank.voxels.device, memory_format=torch.channels_last_3d)
    optimiser = torch.optim.AdamW(network.parameters(), peak_rate, weight_decay=0.08, fused=True)
    # Validation would take a large part of a CPU's time.
    validation_batches = sample_validation_batches(bank, 3) if is_gpu else {}
    is_nodule, is_tumour = bank.is_nodule & bank.is_training, ~bank.is_nodule & bank.is_training
    lesion_probabilities = is_nodule * _NODULE_PROBABILITY / is_nodule.sum()
    lesion_probabilities += is_tumour * (1 - _NODULE_PROBABILITY) / is_tumour.sum()
    start_time, progress, patch_count, report_count = monotonic(), 0.0, 0, 0
    while progress < 1:
        indices = lesion_probabilities.multinomial(draw_size, replacement=True)
        kinds = torch.tensor(_PROMPT_PROBABILITIES).multinomial(draw_size, replacement=True)
        draw = sample_batch(bank, indices, kinds, True)
        rate = peak_rate * min(1, 0.2 + 40 * progress) * (1 + cos(pi * progress)) / 2
        optimiser.param_groups[0]["lr"] = rate
        for batch in iter_batches(draw, batch_size, pass_count):
            with torch.autocast(bank.voxels.device.type, torch.bfloat16, enabled=is_gpu):
                logits = network(batch.hu, batch.sides_mm, batch.prompt_kind)
            loss = compute_loss(logits.float(), batch.target, batch.weight)
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
        patch_count += draw_size * pass_count
        progress = (monotonic() - start_time) / duration_s
        if progress * _REPORT_COUNT >= report_count + 1:
            report_count += 1
            dice_text = format_validation_dice(network, validation_batches)
            print(f"patches={patch_count} loss={loss.item():.3f} {dice_text}", flush=True)
            torch.save(network.state_dict(), output_path)


def main() -> None:
    """Train a network, and write its weights for `export.py`."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive_path", type=Path, help="the output of prepare.py")
    parser.add_argument("output_path", type=Path)
    parser.add_argument("--seconds", type=float, default=420)
    parser.add_argument("--channels", type=int, nargs="+", default=[32, 64, 80])
    parser.add_argument("--resume", type=Path, help="weights to start from")
    parser.add_argument("--rate", type=float, default=4e-3, help="the peak learning rate")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    random.seed(arguments.seed)
    torch.manual_seed(arguments.seed)
    network = (
        load_network(arguments.resume) if arguments.resume else PromptedUNet(arguments.channels)
    )
    torch.backends.cudnn.benchmark = True
    torch.set_flush_denormal(True)
    torch.set_default_device(device)
    bank = LesionBank(arguments.archive_path, device)
    train_network(network, bank, arguments.seconds, arguments.rate, arguments.output_path)
    print_calibration_table(network, bank)


if __name__ == "__main__":
    main()
