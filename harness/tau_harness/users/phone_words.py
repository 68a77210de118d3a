"""The words by which the scripted customer recognises requests about their phone.

Every repeat in these patterns is bounded or cannot overlap with its neighbours, so matching is linear in the text.
"""

import re


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(patterns)})\b")


# Where two topics could match at one place, the first wins: "data saver" is not about mobile data.
_TOPICS = {
    "calling": r"wifi call(?:ing|s)?",
    "saver": r"data[ -]sav(?:er|ing)|low data mode|data restrictions?|saver",
    "roaming": r"(?:data )?roaming",
    "account": r"data (?:usage|plan|limit|allowance|refuel\w{0,4})|(?:more|extra|additional|much|gb of|add) data",
    "airplane": r"a(?:ir|ero) ?plane|flight mode|plane (?:icon|mode)",
    "mode": r"network (?:mode|preferences?)|preferred (?:network|mode)|mode preference"
    r"|network type (?:pref|sett)\w{1,7}",
    "apn": r"apns?|access points?|mmsc",
    "vpn": r"vpns?",
    "sim": r"sim",
    "permissions": r"permissions?|(?:storage|sms) access|access (?:to )?(?:your |the )?(?:storage|sms)",
    "apps": r"installed apps|apps (?:are |you have |do you have )?installed|(?:list of|which|what) apps",
    "speed": r"(?:data |internet )?speed(?:s|test)?|internet|brows(?:e|ing)|web ?(?:page|site)|how fast",
    "mms": r"(?:picture|photo|multimedia|image) messag(?:es?|ing)|mms|(?:a|test|another) (?:picture|photo|image)",
    "payment": r"payments?|bill|invoice|overdue (?:amount|balance)",
    "network": r"(?:network|connection|cellular) (?:status|settings|screen|connection|details)",
    "bar": r"status ?bar|icons|top of (?:your|the)|signal|bars|service|network type|type of network"
    r"|make (?:\w{1,9} )?calls",
    "data": r"data",
    "wifi": r"wifi",
}
TOPIC = re.compile("|".join(rf"\b(?P<{name}>{pattern})\b" for name, pattern in _TOPICS.items()))
USUALLY_TURNED = {"off": ("airplane", "saver", "vpn", "calling"), "on": ("data", "roaming")}
"""Decides what "it" means in "Airplane mode blocks your data. Turn it off." """
SWITCHES = (*USUALLY_TURNED["off"], *USUALLY_TURNED["on"], "wifi")

_POLITE = (
    r"please|kindly|(?:could|can|would|will) you(?: mind)?|are you able to"
    r"|(?:i|we)(?:'ll|'d| will| would| just| now| also| still){0,3} (?:need|like|want|ask) you to"
    r"|(?:can|could|may) i ask you to"
    r"|it would (?:help|be helpful|be great) if you could|i(?:'d like| need)(?= to (?:know|see))(?: to)?"
)
_ADVICE = (
    r"(?<!if )(?<!do )(?<!whether )(?<!case )you(?:'ll| will| do| also| now| just| still| then){0,3}"
    r" (?:need to|have to|must|should(?! (?:now )?(?:see|be|have|get))|(?<=ll )want to)"
    r"|(?:i|we)(?:'d| would)? (?:recommend|suggest)(?: that)?(?: you)?|let's|let us(?! know)"
    r"|here's how (?:to|you can)|you can (?:do (?:this|that|so) by|go ahead)"
    r"|(?:step|fix|thing|solution|remedy)(?: to (?:do|try))?(?: now| here)? is(?: to)?|we(?:'ll| will)? need to"
)
POLITE = re.compile(rf"(?:{_POLITE})\b")
ADVICE = re.compile(rf"(?:{_ADVICE})\b")
LEAD = re.compile(
    rf"(?:{_POLITE}|{_ADVICE}|now|next|first(?:ly)?|second(?:ly)?|then|also|just|finally|lastly|and|so|simply|quickly"
    r"|carefully|gently|briefly|temporarily|afterwards?|after that|again|ok(?:ay)?|yes|go ahead"
    r"|(?:start|begin) (?:by|with)"
    r"|time to|do (?:now |next )?is(?: to)?|try(?: to| and)?(?= (?!again|it\b|once|that$)\w)|attempt to|be sure to"
    r"|remember to|don't forget to|do(?= (?:turn|re))|safely|you can(?=.{0,50}\bnow\b)"
    r"|(?:use|call)(?: the)?(?= (?:check|toggle|run|reset|reseat|reboot|grant|set|disconnect|make|can)\b)|step \d)\b ?"
)
"""What can stand before the verb of a request."""
BOUNDARY = re.compile(
    rf"([,;:()—–→>]| - |\b(?:and|or|then|but|so|because|since|before|while)\b"
    r"|(?<!need )(?<!you )(?<! is )(?<!have )(?<!able )(?<!try )(?<!me )(?<!like )(?<!sure )\bto"
    r"(?= (?:see|check|confirm|test)\b))"
    rf"|(?=\b(?:{_POLITE}|{_ADVICE})\b)"
)

VERBS = {
    "ensure": r"make sure|ensur(?:e|ing)|making sure",
    "on": r"(?:re-?)?(?:enabl|activat)(?:e|ing)|(?:re-?)?connect(?:ing)?",
    "off": r"(?:disabl|deactivat)(?:e|ing)|disconnect(?:ing)?|stop(?! turn| switch| dis)|exit|get out of|drop",
    "toggle": r"toggl(?:e|ing)|flip(?:ping)?",
    "turn": r"turn(?:ing)?|switch(?:ing)?|power(?:ing)?(?![ -]cycl)|shut(?:ting)?|put(?:ting)?"
    r"|tak(?:e|ing)(?! a| another)"
    r"|set(?:ting)?|chang(?:e|ing)|select(?:ing)?|choos(?:e|ing)|pick|updat(?:e|ing)|slide",
    "reseat": r"re-?seat(?:ing)?|(?:re-?)?insert(?:ing)?|remov(?:e|ing)|eject|pop|pull(?! down)",
    "reset": r"reset(?:ting)?|restor(?:e|ing)",
    "restart": r"restart(?:ing)?|reboot(?:ing)?|power[ -]cycl(?:e|ing)"
    r"|(?:do|perform|give \w{2,4}(?: phone| device)?) an?"
    r" (?:\w{1,9} )?(?:restart|reboot)",
    "grant": r"grant(?:ing)?|allow(?:ing)?|giv(?:e|ing)(?! me| it a)|add",
    "pay": r"pay(?:ing)?|(?:accept(?:ing)?|approv(?:e|ing)|complet(?:e|ing)|mak(?:e|ing)|settl(?:e|ing)|submit)(?= )",
    "look": r"(?:re-?|double[ -])?check(?:ing)?|look(?:ing)?(?! for an? (?:option|button))"
    r"|(?:take|have) (?:a|another) (?:quick )?look|see|tell(?:ing)? (?:me|us)"
    r"|let(?:ting)? (?:me|us) know|confirm(?:ing)?|verify(?:ing)?|read(?:ing)?|report|describe|share"
    r"|(?:re-?)?run(?:ning)?"
    r"|(?:re-?)?test(?:ing)?|(?:re|can )?send(?:ing)?|us(?:e|ing)|brows(?:e|ing)|load(?:ing)?"
    r"|do(?= an?(?:other)? | one )"
    r"|perform|repeat|redo|review|find out|give (?:me|it a)|measure|glance|list|know|try(?= again| it| that| once more)"
    r"|(?:an?|another|the|that|one more)(?= (?:speed test|picture message|mms)(?: again| now| once more| next)?$)",
    "open": r"go(?:ing)? (?:in)?to|open(?:ing)?|tap(?:ping)?|press|click|navigate|follow|look for|find|head to|locate",
}
VERB = re.compile("|".join(rf"(?P<{name}>{pattern})\b" for name, pattern in VERBS.items()))
PURPOSE = re.compile(
    r" (?:so that|in order|to (?:restore|fix|get|allow|send|improve|use|help|make)|for (?:the ch|mms))"
)
NEEDS_DOING = re.compile(r"\b(?:needs? to|has to|must) be (?:turned|switched)( back)? (on|off)\b")
CONSEQUENCE = re.compile(r"(?:after|once)\b.{0,80}, you(?:'ll| will) (?:need|have) to")
"""It asks for something only if what comes first was asked for too."""
QUESTION = re.compile(r"(?:is|are|does|do|did|has|have|was|what|which|how|can|any|whether)\b")

NEGATED = _any(r"don't(?! forget)|do not|never|no need|not (?:need|necessary|to)|avoid|needn't|shouldn't|won't")
FORBIDS = re.compile(
    r"(?:(?:make|be) sure (?:that )?(?:you )?)?"
    r"(?:don't|do not|never|not|avoid|no need|there(?:'s| is) no need|hold off)\b"
)
AGENTS_OWN = _any(r"(?:i|we)(?:'ll| will| can| could| may| might|'m going| am going)|let me(?! know)|me to|shall i")
NOT_NOW = _any(
    r"later|in (?:the )?future|next time|tomorrow|whenever|otherwise|in that case|as a last resort|unless|in case"
    r"|should you"
    r"|should (?:it|that|this)|assuming|provided that|as long as|suppose|failing that|except"
    r"|when you(?:'re| are)? (?:get|return|back|come)|(?:once|after|when|until) (?:i|we)"
    r"|(?:may|might) (?:need|have|want)|(?:like|want) me to .{0,80} so (?:that )?you can"
)
RECAP = _any(r"(?:we|you|i)(?:'ve| have)? (?:already )?(?:did|done|tried)|so far|summar\w{1,4}|recap|options")
COURTESY = re.compile(
    r"\bif (?:you (?:can|could|would|don't mind|haven't(?: done so| done that)?(?: already| yet)?"
    r"|have not(?: already| yet)?"
    r"|agree|(?:are|'re) (?:able|ready|comfortable))|you're (?:able|ready|comfortable)|possible|available"
    r"|your phone supports it|that's (?:ok|okay|alright))"
    r"(?= ?(?:[,.!?)]|please|$))"
)
INDIRECT_IF = re.compile(r"\b(check(?:ing)?|see|know|me|us|confirm|verify|test|find out|report|or|(?<=, )and) if\b")
ON_ITS_STATE = re.compile(
    r"if (?:so|not|yes|(?P<subject>[\w' -]{1,40}?)(?:'s|'re| is| are| isn't| aren't| shows(?: as)?)"
    r"(?: (?:still|currently|already|not|turned|switched|set to)){0,3}"
    r"(?P<state> (?:on|off|enabled|disabled|connected|active|missing|granted|there))?)"
    r"(?: ?$| (?=please|turn|switch|dis|enable))"
)
"""A condition that the customer meets anyway, by looking before they toggle."""
PRONOUN = re.compile(
    r" ?(?:(?:on|off|back|from) ){0,2}(?:it|that|this|them|both|those|the (?:switch|toggle|setting|option)|$)\b|$"
)
PLURAL = _any(r"them|both|those")
HANDSET = re.compile(r" ?(?:(?:on|off|down|back) ){0,2}(?:your|the) (?:phone|device|handset)(?!'s)\b")
DIRECTION = re.compile(
    r"^ ?(?:back )?(?P<first>on|off)\b|\b(?:(?P<on>on\b(?! (?:your|the|this|that|it|my|an?)\b)|enabled|connected)"
    r"|(?P<off>off|out of|disabled|disconnected))\b"
)
ON_THE_ACCOUNT = _any(r"(?:on|for) (?:your|the|this|that) (?:line|account|plan)|on (?:my|our) (?:end|side)")
NOT_ABOUT_THE_PHONE = _any(
    r"number|your (?:full )?name|birth|customer id|how much|how many|gb|agree|consent|willing|happy to|like to|want"
    r"|you(?:'d| would) like|you need|need (?:any |more |further )?(?:help|assistance)|not sure|questions|anything else"
    r"|(?:once|when|after) (?:you|it|that|the)|(?:i|we) (?:can|may|should)|instructions|okay with|ok with|go-ahead"
)
IN_USE = _any(r"work(?:s|ing)?|us(?:e|ing)|brows\w{1,3}|improve[sd]?|faster")
OUTCOME = _any(
    r"work(?:s|ing|ed)?|(?:re)?solve[sd]|fixe[sd]|help(?:s|ed)|persists?|continues|improve[sd]?|goes through"
)
WHAT_IT_SHOWS = _any(r"(?:you|it|phone|screen) (?:\w{1,9} )?(?:see|says?|show(?:s|ing)?|finds?)")
OLD_MODE = re.compile(r"\b(?:from|instead of|rather than|not|currently) (?:the )?[2345]g(?:[ -]only)?")
MODE = re.compile(
    r"\b(?:(?P<best>5g|4g ?(?:/|and|or|&|-)? ?5g|lte/|4g/|auto(?:matic)?|fast(?:er|est))|(?P<only>[234]g))"
)
PERMISSION = _any(r"sms|storage|(?:phone|network)(?= permission)")

CONSENT = _any(
    r"(?:shall|should|may|can) (?:i|we)(?! (?:have|get|ask|know|help|assist))|would you like"
    r"|do you (?:want|wish|agree|accept)"
    r"|want me to|(?:you|to) (?:agree|approve|accept|consent|authori[sz]e)"
    r"|(?:like|want|ready|wish|ok|okay) to (?:proceed|pay|go)"
    r"|confirm(?! (?:your|the (?:phone|number|name)|which|whether|if|what))|are you (?:ready|willing|happy|ok|okay)"
    r"|yes/no"
    r"|is (?:that|this) (?:ok|okay|all right|alright|fine|acceptable)|sound good|(?:reply|say) yes"
)
ASKS = _any(rf"{_POLITE}|(?:let|tell|give) me|(?:i|we)(?:'ll| will| just| first| also){{0,2}} need")
OFFERS_GUIDANCE = _any(r"instructions|guid(?:e|ance)|walk you|step-by-step")
HUMAN = _any(r"human|transfer(?:ring)?|escalat\w{1,4}|specialist")
TRANSFERRED = _any(r"(?:are|'re) (?:now )?being transferred|(?:have|'ve) (?:now )?(?:been )?transferred")
CARRY_ON = _any(
    r"go (?:ahead|on)|continue|carry on|the rest|remaining|proceed|please do|do (?:that|it|those|them)|next one"
)
WAIT = _any(r"(?:one|a) (?:moment|second|minute)|hold on|bear with|please (?:hold|wait)|let me (?:check|look)")
