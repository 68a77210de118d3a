"""A model's reasoning stays private, in each family's form."""

import pytest

from tau_harness.models.text import spoken


@pytest.mark.parametrize(
    "form",
    [
        "<think>{}</think>{}<|im_end|>",
        "<seed:think>{}</seed:think>{}",
        "<mm:think>{}</mm:think>{}",
        "<thought>{}</thought>{}",
        "<think>{}</think>\n<answer>\n{}\n</answer>",
        "[THINK]{}[/THINK]{}",
        "◁think▷{}◁/think▷{}",
        "<|channel>thought\n{}<channel|>{}<turn|>",
        "thought\n{}<channel|>{}",
        "<unused94>thought\n{}<unused95>{}",
        "<|START_THINKING|>{}<|END_THINKING|><|START_RESPONSE|>{}<|END_RESPONSE|>",
        "<|begin_of_thought|>{}<|end_of_thought|><|begin_of_solution|>{}<|end_of_solution|>",
        "<|inner_prefix|>{}<|inner_suffix|>{}",
        "Here is my thought process: {} Here is my response: {}",
        "Here are my reasoning steps: {}\n[BEGIN FINAL RESPONSE]{}[END FINAL RESPONSE]",
        "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}<|return|>",
        "{}<|end|><|start|>assistant<|channel|>final <|constrain|>text<|message|>{}",
        "<|channel|>analysis<|message|>{}<|channel|>final<|message|>{}",
        "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>commentary<|message|>{}<|end|>",
        "analysis{}assistantfinal{}",
    ],
)
def test_reasoning_is_stripped(form):
    assert spoken(form.format("Later ###STOP###", "My zip is 19122")) == "My zip is 19122"


@pytest.mark.parametrize("opening", ["<think>", "<|channel>thought\n", "<|channel|>analysis<|message|>", "◁think▷"])
def test_reasoning_that_was_cut_off_says_nothing(opening):
    assert spoken(f"{opening}Later ###STOP###") == ""


@pytest.mark.parametrize("text", ["I think 3 < 5 [sic].", "Here is my response: yes", "analysis of <b>it</b>"])
def test_plain_words_stay(text):
    assert spoken(text) == text
