"""What the examples share: learn from nothing, then judge the policy on fresh episodes."""

import argparse
import dataclasses
import statistics

import wary
from wary.gym import Plant

TEST_SEEDS = range(1000, 1020)


def run(plant: Plant, steps: int) -> None:
    """Prints the mean test return of one fresh session per seed."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--server", help="default: $WARY_SERVER, else 127.0.0.1:50051")
    parser.add_argument("--steps", type=int, default=steps, help="default: %(default)s")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1], help="default: 1")
    flags = parser.parse_args()

    try:
        with wary.Client(flags.server) as client:
            for seed in flags.seeds:
                config = dataclasses.replace(plant.config, seed=seed)
                session_id = client.create_session(config).session_id
                try:
                    plant.learn(client, session_id, flags.steps, seed=seed)
                    score = statistics.mean(plant.play(client, session_id, TEST_SEEDS))
                finally:
                    client.delete_session(session_id)
                print(f"seed {seed}: mean return {score:.1f} after {flags.steps} steps", flush=True)
    except wary.Error as error:
        parser.exit(1, f"{error}\n")
