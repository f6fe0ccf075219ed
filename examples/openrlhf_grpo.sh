#!/usr/bin/env bash
# GRPO in OpenRLHF, on the output of `python -m prm_factory export RUN --format grpo`, with rewards from the service.
#
#   examples/openrlhf_grpo.sh runs/first/exports/grpo MODEL [OpenRLHF's other flags]
set -euo pipefail
python -m prm_factory serve --port 8080 &
trap "kill $!" EXIT
python -m openrlhf.cli.train_ppo_ray \
    --actor.model_name_or_path "$2" --algo.advantage.estimator group_norm --rollout.n_samples_per_prompt 8 \
    --data.prompt_dataset "$1/train.jsonl" --data.input_key prompt --data.label_key task --data.apply_chat_template \
    --reward.remote_url http://127.0.0.1:8080/get_reward \
    "${@:3}"
