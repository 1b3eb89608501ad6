"""Hugging Face chat models, run in this process."""

import gc
import importlib.util
import time
from collections.abc import Iterable
from typing import Any

from botwell.errors import InputError
from botwell.grading.letters import LETTERS
from botwell.grading.thinking import strip_thinking
from botwell.providers.base import Outcome, Request, billed, overthought
from botwell.record import TOO_SMALL, Call, Failure

DEMO_MODELS = (
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "HuggingFaceTB/SmolLM2-360M-Instruct",
    "ibm-granite/granite-4.0-350m",
)
_SMALL_PARAMETERS = 2_000_000_000
_GRADE_LEAD = "\n\nGrade:"


class LocalProvider:
    """Holds one model at a time, so a panel needs only the memory of its largest. It takes one call at a time."""

    def __init__(self) -> None:
        if not all(map(importlib.util.find_spec, ("torch", "transformers", "accelerate"))):
            raise InputError(
                '--local needs PyTorch and transformers. In the checkout, run: pip install ".[local]"'
            )
        self._model_id: str | None = None
        self._model: Any = None
        self._tokenizer: Any = None

    def ask(self, request: Request) -> Outcome:
        # transformers has no common error type, and one model's fault must not end the run.
        try:
            self._load(request.model.model_id)
            call = self._answer(request)
        except Exception as error:
            reason = (str(error).strip() or type(error).__name__).splitlines()[0][:400]
            failure = (
                Failure("rejected", reason)
                if self._model_id
                else Failure("gone", f"cannot load it: {reason}")
            )
            call = Call(request.key, error=failure)
        return Outcome(billed(call, 0.0).changed(served_model=request.model.model_id))

    def close(self) -> None:
        self._model_id = self._model = None
        gc.collect()

    def _load(self, model_id: str) -> None:
        if model_id == self._model_id:
            return
        self.close()
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(model_id)
        if not self._tokenizer.chat_template:
            raise ValueError("it has no chat template; choose an instruction-tuned model")
        self._model = transformers.AutoModelForCausalLM.from_pretrained(
            model_id, dtype="auto", device_map="auto"
        )
        self._model_id = model_id

    def _answer(self, request: Request) -> Call:
        started = time.perf_counter()
        chat = request.chat
        if request.output_schema:  # Nothing here can enforce it, so the model is asked.
            chat[-1]["content"] += f"\n\n{request.output_schema.instruction}"
        prompt = self._tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
        inputs = self._encode(prompt)
        read = inputs["input_ids"].shape[1]
        output = self._model.generate(
            **inputs,
            max_new_tokens=request.max_tokens,
            max_time=request.timeout,
            do_sample=False,
            repetition_penalty=1.1,  # Greedy decoding makes small models loop.
        )[0, read:]
        if time.perf_counter() - started > request.timeout:
            return Call(request.key, error=Failure("timeout", f"no complete reply in {request.timeout:g} s"))
        added = self._tokenizer.added_tokens_decoder
        special = [added[id_].content for id_ in set(output.tolist()) if id_ in added and added[id_].special]
        text = answer_in(self._tokenizer.decode(output), prompt, request.asked, special)
        from botwell.grading.reader import read_grade  # slow to load

        cut_off = len(output) >= request.max_tokens
        failure = None
        if not text and request.needs_text:
            failure = overthought(request) if cut_off else Failure("rejected", "it wrote no answer")
        elif request.wants_grade and read_grade(text) is None:
            text += f"{_GRADE_LEAD} {self._likeliest_grade(prompt + text + _GRADE_LEAD)}"
        return Call(
            request.key,
            text=text,
            error=failure,
            finish_reason="length" if cut_off else "stop",
            input_tokens=read,
            output_tokens=len(output),
            latency=time.perf_counter() - started,
            notes=(TOO_SMALL,) if self._model.num_parameters() < _SMALL_PARAMETERS else (),
        )

    def _likeliest_grade(self, lead: str) -> str:
        """Returns the letter, and then the sign, that the model would put. Small models rarely write them."""
        letter = self._likeliest(lead, [f" {letter}" for letter in "ABCDF"]).strip()
        if letter == "F":
            return letter
        signed = letter + self._likeliest(f"{lead} {letter}", ["+", "-", "\n", "."])
        return signed if signed in LETTERS else letter

    def _likeliest(self, lead: str, endings: list[str]) -> str:
        import torch

        with torch.no_grad():
            logits = self._model(**self._encode(lead)).logits[0, -1]
        # Some tokenizers spell an ending differently at the start of a text, so it gets a neighbour.
        tokens = {end: self._tokenizer.encode(f"x{end}", add_special_tokens=False)[-1] for end in endings}
        return max(endings, key=lambda end: float(logits[tokens[end]]))

    def _encode(self, text: str) -> Any:
        return self._tokenizer(text, add_special_tokens=False, return_tensors="pt").to(self._model.device)


def answer_in(written: str, prompt: str, asked: str, special_tokens: Iterable[str]) -> str:
    """Returns the answer in what a model wrote. Thinking goes first, since its marks may be special tokens."""
    last_line = prompt.rstrip().rpartition("\n")[2] + "\n"
    is_thinking = not strip_thinking(f"{last_line}Hmm", asked)  # Some chat templates open the block.
    answer = strip_thinking(last_line + written if is_thinking else written, asked)
    for token in special_tokens:
        answer = answer.replace(token, "")
    return answer.strip()
