"""GRPO with the DAPO loss, on the output of `python -m prm_factory export RUN --format grpo`.

python examples/trl_grpo.py runs/first/exports/grpo --model_name_or_path MODEL --output_dir out [TRL's other flags]
"""

from datasets import load_dataset
from trl import GRPOConfig, GRPOTrainer, TrlParser

from prm_factory.rewards.trl import Reward


def main(arguments=None):
    parser = TrlParser(GRPOConfig)
    parser.add_argument("data")
    parser.add_argument("--model_name_or_path", required=True)
    parser.set_defaults(loss_type="dapo", epsilon_high=0.28)
    config, own = parser.parse_args_and_config(arguments)
    reward = Reward(max_length=config.max_completion_length, overlong_buffer=config.max_completion_length // 5)
    trainer = GRPOTrainer(own.model_name_or_path, reward, config, load_dataset(own.data)["train"])
    trainer.train()
    return trainer


if __name__ == "__main__":
    main().save_model()
