"""Tell English from other languages, by its commonest words."""

import re

_WORD = re.compile(r"[^\W\d_]+")
# Words that other languages share, such as "a", "in", "is", "no" and "to", are in neither list.
_ENGLISH = """the you your yours it its that this these those and or but not with for from have has had are were be been
can cannot could would should shall please what which where when why how who if my our they there here any anything else
yes sorry thanks thank of at by now all just only want need like get let help done okay right one more new order item
refund return cancel change confirm proceed card payment address flight booking number name please account price ll ve
don didn isn won go ahead good keep take use add make back up out about"""
_OTHER = """el los las del que por para con una su sus usted puedo puede lo siento es está quiero mi pedido gracias sí
le les des du une est vous votre je ne pas pour avec peux ce cette et oui merci veux ma mon
der das und ist nicht sie ihre ich kann ein eine mit für zu leider bitte möchte meine ja nein
il di che non per è sono suo posso vorrei mio não você seu sua um uma com quero meu
het een niet ik uw kan van voor wil mijn nie jest się czy mogę bir ve için değil tidak saya anda yang och inte jag"""
ENGLISH_WORDS = frozenset(_ENGLISH.split())
_OTHER_WORDS = frozenset(_OTHER.split()) - ENGLISH_WORDS


def is_foreign(text: str) -> bool:
    """Say whether there is evidence of another language. Names and ids alone are no evidence."""
    words = [word.lower() for at, word in enumerate(_WORD.findall(text)) if not (at and _is_name(word))]
    english = sum(word in ENGLISH_WORDS for word in words)
    other = sum(word in _OTHER_WORDS for word in words)
    if not text.isascii():
        # Chinese and Japanese put no spaces between words, which are about two characters long.
        other += sum(len(word) // 2 if word[-1] >= "\u3000" else 1 for word in words if not word.isascii())
    return other > english and (other > 1 or len(words) < 6)


def _is_name(word: str) -> bool:
    return word.istitle() and word.lower() not in ENGLISH_WORDS


def has_english(text: str) -> bool:
    return not ENGLISH_WORDS.isdisjoint(_WORD.findall(text.lower()))
