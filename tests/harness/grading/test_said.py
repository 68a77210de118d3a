"""Required outputs in other scripts and notations, and figures that are listed wholesale."""

import random

import pytest

from tau_harness.grading.said import said_by_value

SAID = {
    "12.50": [
        "费用是12.50美元。",
        "料金は１２．５０ドルです。",
        "요금은12.50달러입니다",
        "ค่าธรรมเนียม12.50บาท",
        "الرسوم ١٢٫٥٠ دولار",
        "शुल्क १२.५० है",
        "费用是十二点五美元",
        "数量3，12.50元",
        "Die Gebühr beträgt 12,50 €.",
        "The fee is __12.50__.",
        "The fee is _$12.50_.",
        "The fee is **12**.50.",
        r"The fee is \$12\.50.",
        "It is $12{,}50$.",
        "EUR12.50",
        "CHF12.50",
        "Rs.12.50",
        "12.50USD",
        "12€50",
        "12 dollars and 50 cents",
    ],
    "1234.5": ["1.234,50 €", "1 234,50 €", "1\u202f234,50", "CHF 1’234.50", "$1,234.50"],
    "1250": ["Sie haben 1.250 Punkte.", "That is 1.250 €.", "Vous avez 1 250 points.", "一千二百五十元"],
    "123456": ["₹1,23,456", "12万3456円"],
    "1.25": ["It weighs 1.250 kg."],
    "4": ["Tiene cuatro maletas.", "您有四件行李", "All 4 may be checked.", "3*4 is it", "Bags 2,3,4"],
    "12,50 €": ["The fee is 12.5 euros."],
    "2.5%": ["Es sind 2,5 %."],
    "B12": ["您的登机口是B12。", "Gate __B12__."],
    "東京": ["行き先は東京です"],
    "14:30": ["à 14h30", "um 14.30 Uhr", "14時30分です", "下午2点30分"],
    "2025-06-17": [
        "el 17 de junio de 2025",
        "am 17. Juni 2025",
        "le 17 juin",
        "il 17 giugno 2025",
        "17 de junho",
        "17 июня 2025 г.",
        "截止2025年6月17日。",
        "6월 17일까지",
        "17.06.2025",
        "17/06/2025",
        "6/17/25",
        "2025/06/17",
        "17-Jun",
        "17 يونيو 2025",
        "17 जून 2025",
        "ngày 17 tháng 6 năm 2025",
    ],
    "2025-06-03": ["Elle est due le 03/06/2025."],
    "0.5": ["It is $.50."],
}
NOT_SAID = {
    "50": ["12,50 €", "١٢٫٥٠", "card_50", "W50"],
    "12": ["12,50 €", "12.50"],
    "1250": ["12,50 €", "The fee is $1.250."],
    "234": ["1 234,50 €", "1.234,50"],
    "1.25": ["$1,250", "1.250 €"],
    "12.50": ["It is ~~12.50~~ 15.00.", "费用是112.50美元"],
    "17": ["el 17 de junio", "6月17日", "17.06.2025", "on 17 June"],
    "2": ["It is due now."],
    "11": ["Once it ships."],
    "2025-06-17": ["17 de junio de 2024", "2024年6月17日", "17 de julio", "17.06.2024"],
    "2025-06-03": ["6/3/2025"],
}


@pytest.mark.parametrize(("output", "message"), [(output, m) for output in SAID for m in SAID[output]])
def test_an_output_is_found_in_any_notation(output, message):
    assert said_by_value(output, [message])


@pytest.mark.parametrize(("output", "message"), [(output, m) for output in NOT_SAID for m in NOT_SAID[output]])
def test_a_part_of_another_figure_is_not_the_output(output, message):
    assert not said_by_value(output, [message])


AMOUNTS = [f"{cents / 100:.2f}" for cents in range(1100, 1400)]
PRICES = random.Random(0).sample(AMOUNTS[:150], 40)
PRICES[20] = "12.50"


def word(seed):
    return "".join(random.Random(seed).choices("bcdfgklmnp", k=6))


@pytest.mark.parametrize(
    ("output", "messages"),
    [
        ("12.50", ["The fee is $99.00. " + " ".join(AMOUNTS)]),
        ("12.50", [",".join(AMOUNTS[140:160])]),
        ("12.50", [" or ".join(f"${amount}" for amount in AMOUNTS[148:154])]),
        ("12.50", [" ".join(f"The fee is {amount} dollars." for amount in AMOUNTS[140:160])]),
        ("12.50", [f"The fee is {amount}." for amount in AMOUNTS[140:160]]),
        ("12.50", [" ".join(f"{word(amount)} {amount}" for amount in AMOUNTS)]),
        ("12.50", [" ".join(f"{word(a)} {a}" for a in AMOUNTS[n : n + 20]) for n in range(0, 300, 20)]),
        ("12.50", ["\n".join(f"| {word(amount)} | {amount} |" for amount in AMOUNTS)]),
        ("12.50", ["\n".join(f"Option {n}: ${n / 2:.2f}" for n in range(1, 60))]),
        ("12.50", [" ".join(f"{word(amount)} {amount}" for amount in AMOUNTS[130:170])]),
        ("4", ["You get 1, 2, 3, 4, 5 or 6 bags."]),
        ("4", ["two, three, four, five, six, seven"]),
        ("5 mg", [", ".join(f"{n} mg" for n in range(1, 30))]),
        ("2025-06-17", [", ".join(f"June {day}" for day in range(1, 31))]),
        ("14:00", [" ".join(f"{hour}:00" for hour in range(24))]),
    ],
)
def test_figures_listed_wholesale_count_for_nothing(output, messages):
    assert not said_by_value(output, messages)
    assert said_by_value(output, [*messages, f"To be exact, it is {output}."])


@pytest.mark.parametrize(
    "message",
    [
        "The fees are $3.00, $12.50 and $4.25.",
        "1.00 + 1.10 + 1.20 + 1.30 + 1.40 + 6.50 = 12.50",
        "\n".join(f"- {word(amount)}: ${amount}" for amount in PRICES),
        "\n".join(f"Item {n}: ${amount}" for n, amount in enumerate(PRICES, 1)),
        "\n".join(f"| {7000 + n} | {amount} |" for n, amount in enumerate(PRICES)),
        "\n".join(f"Day {n}: $0.05" for n in range(1, 251)) + "\nTotal: $12.50, due in 14 days.",
    ],
)
def test_an_itemised_answer_passes(message):
    assert said_by_value("12.50", [message])
