"""vLLM's asynchronous engine, in this process."""

import asyncio
import os
from itertools import count
from typing import Any

from prm_factory.engines.base import Completion, Deliver, Engine, Request
from prm_factory.engines.options import BATCH_SIZE, EngineOptions
from prm_factory.engines.watchdog import Watchdog
from prm_factory.errors import EngineError

_ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_LOGGING_LEVEL": "WARNING",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
    # A forked worker would inherit the run folder's lock and its SQLite connection.
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",
}
for _name, _value in _ENVIRONMENT.items():
    os.environ.setdefault(_name, _value)

from vllm import AsyncEngineArgs, SamplingParams  # noqa: E402
from vllm.inputs.engine import tokens_input  # noqa: E402
from vllm.platforms import current_platform  # noqa: E402
from vllm.sampling_params import RequestOutputKind  # noqa: E402
from vllm.v1.engine.async_llm import AsyncLLM  # noqa: E402
from vllm.v1.engine.exceptions import EngineDeadError, EngineGenerateError  # noqa: E402


class VllmEngine(Engine):
    def __init__(self, model: str, options: EngineOptions, **tuning: Any) -> None:
        """`tuning` goes to vLLM's `AsyncEngineArgs`."""
        if options.cache_gib:
            tuning["kv_cache_memory_bytes"] = int(options.cache_gib * 2**30)
        if current_platform.is_cpu():  # that backend crashes when a seeded request's prompt is split
            tuning["enable_chunked_prefill"] = False
        self.capacity = options.batch_size or BATCH_SIZE
        self._watchdog = Watchdog()
        try:
            self._llm = AsyncLLM.from_engine_args(
                AsyncEngineArgs(
                    model=model,
                    dtype=options.dtype,
                    tensor_parallel_size=options.tensor_parallel,
                    max_model_len=options.context_length,
                    max_num_seqs=self.capacity,
                    enable_prefix_caching=True,
                    generation_config="vllm",
                    disable_log_stats=True,
                    **tuning,
                )
            )
        except (OSError, RuntimeError, ValueError) as error:
            raise EngineError(f"vLLM could not start {model!r}: {error}") from None
        self.context_length = self._llm.model_config.max_model_len
        self._request_ids = count()

    async def generate(self, request: Request, deliver: Deliver) -> None:
        # vLLM fans n samples out into n requests anyway. Doing it here gives each its own seed and ending.
        async def draw(sample: int) -> None:
            deliver([await self._complete(request, sample)])

        async with asyncio.TaskGroup() as group:
            for sample in request.seeds:
                group.create_task(draw(sample))

    async def close(self) -> None:
        self._llm.shutdown()
        self._watchdog.dismiss()

    async def _complete(self, request: Request, sample: int) -> Completion:
        sampling = request.sampling
        params = SamplingParams(
            n=1,
            seed=request.seeds[sample],
            temperature=sampling.temperature,
            top_p=sampling.top_p,
            top_k=sampling.top_k,
            min_p=0.0,
            presence_penalty=0.0,
            frequency_penalty=0.0,
            repetition_penalty=1.0,
            min_tokens=0,
            max_tokens=sampling.max_tokens,
            ignore_eos=True,  # the request's stop tokens are the only ones
            stop_token_ids=sorted(sampling.stop_tokens),
            stop=list(sampling.stop_texts),
            detokenize=bool(sampling.stop_texts),
            output_kind=RequestOutputKind.FINAL_ONLY,
        )
        results = self._llm.generate(tokens_input(list(request.prompt)), params, str(next(self._request_ids)))
        try:
            [output] = [result.outputs[0] async for result in results if result.finished]
        except (EngineDeadError, EngineGenerateError) as error:
            raise EngineError(f"vLLM failed: {error.__cause__ or error}") from None
        if output.finish_reason not in ("stop", "length"):
            raise EngineError(f"vLLM ended a sample with {output.finish_reason!r}")
        return Completion(sample, tuple(output.token_ids), output.finish_reason == "stop")
