"""What the examples share: learn from nothing, then judge the policy on fresh episodes."""

import argparse
import dataclasses
import statistics
from collections.abc import Callable

import wary
from wary.gym import Plant

FIRST_TEST_SEED = 1000


def run(
    plant: Plant, steps: int, average: Callable[[list[float]], float] = statistics.mean
) -> None:
    """Prints the average test return of one fresh session per seed."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--server", help="default: $WARY_SERVER, else 127.0.0.1:50051")
    parser.add_argument("--steps", type=int, default=steps, help="default: %(default)s")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1], help="default: 1")
    parser.add_argument("--episodes", type=int, default=20, help="to test on; default: 20")
    flags = parser.parse_args()
    tests = range(FIRST_TEST_SEED, FIRST_TEST_SEED + flags.episodes)

    try:
        with wary.Client(flags.server) as client:
            for seed in flags.seeds:
                config = dataclasses.replace(plant.config, seed=seed)
                session_id = client.create_session(config).session_id
                try:
                    plant.learn(client, session_id, flags.steps, seed=seed)
                    score = average(plant.play(client, session_id, tests))
                finally:
                    client.delete_session(session_id)
                figure = f"{average.__name__} return {score:.2f}"
                print(f"seed {seed}: {figure} after {flags.steps} steps", flush=True)
    except wary.Error as error:
        parser.exit(1, f"{error}\n")
