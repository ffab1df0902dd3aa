"""One training step at the published size, against the plain transcription, in one run.

python -m benchmarks.training_step --model CDRIB --dataset game-video-cold
"""

import argparse
from itertools import chain, islice, repeat
from pathlib import Path
from statistics import median

from benchmarks.common import seconds, set_up

# isort: split
import torch

from benchmarks.plain import PLAIN

PAPER = Path(__file__).parents[1] / "properties" / "paper"


def step_times(run, steps, with_plain=True):
    """The median seconds of our step and of the plain one, which take turns on the same batches."""
    model, config = run.model.train(), run.config
    plain = PLAIN[config["model"]](model, config)
    plain_optimizer = torch.optim.Adam(
        model.parameters(), config["learning_rate"], weight_decay=config["weight_decay"]
    )

    def step(optimizer, losses):
        optimizer.zero_grad()
        sum(losses).backward()
        optimizer.step()

    ours, theirs = [], []
    for batch in islice(chain.from_iterable(repeat(run.train)), steps + 1):
        batch = batch.to(config["device"])
        ours.append(seconds(lambda b=batch: step(run.trainer.optimizer, model.calculate_loss(b))))
        if with_plain:
            theirs.append(
                seconds(lambda b=batch: step(plain_optimizer, plain.loss_terms(b).values()))
            )
    # The first step allocates the optimiser's state.
    return median(ours[1:]), median(theirs[1:]) if with_plain else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=PLAIN, default="CDRIB")
    parser.add_argument("--dataset", default="game-video-cold")
    parser.add_argument("--data_path", default="dataset")
    parser.add_argument("--steps", type=int, default=7)
    parser.add_argument("--defaults", action="store_true", help="our settings, not the paper's")
    parser.add_argument("--amp", action="store_true", help="ours in bfloat16, if the device has it")
    args = parser.parse_args()

    files = [] if args.defaults else [PAPER / f"{args.model}.yaml"]
    run = set_up(args.model, args.dataset, files, data_path=args.data_path, enable_amp=args.amp)
    ours, plain = step_times(run, args.steps)
    print(f"{args.model} on {args.dataset}, {run.config['device']}:", end=" ")
    print(
        f"{ours * 1e3:.1f} ms a step, plain {plain * 1e3:.1f} ms, {plain / ours:.1f} times faster"
    )


if __name__ == "__main__":
    main()
