#!/usr/bin/env bash
# DAPO in verl, on the output of `python -m prm_factory export RUN --format verl --test-share 0.05`.
#
#   examples/verl_dapo.sh runs/first/exports/verl MODEL [verl's other settings]
#
# Without unchecked_score, one answer that cannot be judged ends the job. Watch `unchecked`: it should stay near 0.
set -euo pipefail
python -m verl.trainer.main_ppo \
    data.train_files="$1/train.parquet" data.val_files="$1/test.parquet" data.max_response_length=2048 \
    actor_rollout_ref.model.path="$2" actor_rollout_ref.rollout.name=vllm actor_rollout_ref.rollout.n=8 \
    actor_rollout_ref.actor.clip_ratio_high=0.28 actor_rollout_ref.actor.use_dynamic_bsz=True \
    algorithm.adv_estimator=grpo algorithm.filter_groups.enable=True algorithm.filter_groups.metric=acc \
    reward.reward_manager.name=dapo \
    reward.custom_reward_function.path=pkg://prm_factory.rewards.verl \
    reward.custom_reward_function.name=compute_score \
    +reward.custom_reward_function.reward_kwargs.unchecked_score=0.5 \
    +reward.reward_kwargs.max_resp_len=2048 \
    '+reward.reward_kwargs.overlong_buffer_cfg={enable:true,len:512,penalty_factor:1.0,log:false}' \
    "${@:3}"
