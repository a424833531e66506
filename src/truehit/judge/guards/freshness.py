"""Requests that no stored answer can satisfy: about the present moment, or for something random or new.

A match bypasses the exact tier too, so these patterns favour precision. The model refuses the subtler cases.
"""

import re

_END = 300  # A long message makes its request at the start or the end.


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(patterns)})\b")


_CLAUSE_END = re.compile(r"(?<![.?!;:,])[.?!;:,]+(?:\s|$)|\n")
_QUOTED = re.compile(r"""```.*?```|`[^`]*`|"[^"]*"|“[^”]*”|(?<!\w)'[^']*'(?!\w)""", re.DOTALL)
_STATED_DATE = re.compile(r"(?:today(?:'s date)?|current (?:date|time|date and time))(?: is|:) (?=\w)")
_ASKING = re.compile(
    r"(?:(?:and|so|ok|hey|hi|please) )*(?:what|who|which|where|when|why|how|is|are|was|were|has|have|did|does|do"
    r"|will (?!be)|any|should (?!be)|tell me|show|give me|list|check|summari[sz]e|(?:can|could) you)\b"
)
_WRITING = re.compile(r"(?:please )?(?:write|draft|rewrite|translate|proofread|rephrase)\b")
_NARRATING = _any(r"i|we|he|she|my|our")
# Asking how to get a live value, or what a term means, has a lasting answer.
_LASTING = _any(
    r"how (?:(?:do|can|could|would|should) (?:i|you|we|one)|to)|where (?:can|do) i|way to|steps to",
    r"how (?:is|are|do|does) .{1,40} (?:work|calculated|determined|set|measured|made)|difference between|defin\w+",
    r"what (?:is|are) an?|what does .{1,40} mean|translate|how do you say|explain how|what causes|history of",
    r"(?:in|with|using|from) (?:python|java|javascript|js|sql|excel|bash|php|go|rust|ruby|c|powershell|postgres|mysql)",
    r"function|command|formula|script|program|code|query|api|method|variable|directory|branch|commit|timestamp",
    r"input|docker|generator",
)
_NOW = _any(
    r"right now|at (?:the|this) moment|at present|as of now|as we speak|currently|these days|so far this",
    r"today|tonight|tomorrow|yesterday|last night|this (?:morning|afternoon|evening|week|weekend|month|season|year)",
    r"next (?:week|weekend)|(?<!\bdo )(?<!\bfrom )(?<!what )(?<!happens )now$",
    r"(?:^|(?<=the )|(?<='s ))(?:latest|newest|most recent)(?! i | you | time| age| date| changes)",
)
_LIVE_VALUE = (
    r"(?:prices?|time|date|year|weather|temperature|conditions|rates?|scores?|status|version|release|news|events|value"
    r"|president|prime minister|ceo|leaders?|champions?|standings|balance|population|wait|position|forecast|cases)"
)
_WHAT_IS = r"(?:what|how|who|where|when)(?:'?s| is)"
_LIVE = _any(
    rf"(?<!\bmy )(?<!\bour )(?:current|live|today's|real-time) (?:[\w&/-]+ ){{0,3}}{_LIVE_VALUE}",
    r"what (?:time|date|day|year|month)(?: of the week)?(?: is it| it is)(?! best| safe| ok| good)",
    rf"{_WHAT_IS} the (?:time|date)(?:$| in)|(?:days|weeks|long) (?:\w+ ){{0,2}}(?:until|till) (?:christmas|new year)",
    rf"{_WHAT_IS} the (?:weather|forecast|traffic|air quality|score|next (?:train|bus|flight|game|match))",
    r"^(?:weather|forecast) (?:in|for|at)|weather forecast (?:in|for)|^\w+ weather$",
    r"(?:is it|will it) (?:going to )?(?:rain|snow)(?:ing)?|is there (?:any )?traffic",
    rf"(?:stock|share) price of|{_WHAT_IS} [\w' ]{{1,30}} (?:stock|share) price|trading at|^\w+ (?:stock|share) price$",
    r"(?:price|value) of (?:bitcoin|btc|ethereum|eth|gold|silver|oil)|(?:bitcoin|btc|ethereum|eth) (?:price|worth)",
    rf"{_WHAT_IS} the [\w/ ]{{0,30}}exchange rate|breaking news|(?:the|top) headlines",
    rf"{_WHAT_IS} (?:in the news|trending|winning|my (?:\w+ )?balance)|^is (?:[\w.'-]+ ){{1,3}}down(?:$| for)",
    r"(?:where(?:'s| is)|status of) my (?:order|package|parcel|delivery|driver|refund|flight)",
    r"is my \w+ (?:on time|delayed)|^(?:is|are) .{1,40} in stock$",
)
_TIMELESS = _any(
    r"(?:in|during) (?:january|february|march|april|may|june|july|august|september|october|november|december)",
    r"(?:in|during) (?:the )?(?:spring|summer|autumn|fall|winter|1\d{3}|20[01]\d)|usually|typical(?:ly)?|on average",
)
_MAKE = r"(?:generate|give|pick|choose|create|make|tell|suggest|select|name|invent|show|write|need|want|come up with)"
_RANDOM = _any(
    rf"{_MAKE} (?:\w+ ){{0,4}}random(?! forest| variable| walk| access| seed| effect)|^(?:an? )?random \w+$",
    r"at random|randomly (?:pick|choose|select|generate|assign|order)|^shuffle (?:these|this|the following)",
    r"(?:generate|give me|suggest|make up|make me|create|come up with) (?:me )?(?:an?|\d+|some) (?:[\w-]+ ){0,4}"
    r"(?:password|passphrase|uuid|uuid4|guid|nonce|secret|pin)s?(?! reset| manager| policy| field| protect)",
    r"(?:roll|throw) (?:\w+ )?(?:[\w-]+ )?(?:die|dice|\d*d\d+)|(?:flip|toss) an? coin|surprise me",
    r"(?:pick|choose|think of) a number|^(?:regenerate|try again|another one)$",
    rf"^(?:please |(?:can|could) you )?{_MAKE} (?:me )?(?:another|one more|a different one)",
    rf"{_MAKE} (?:me )?something (?:else|new|different)",
    r"(?:another|new|different|original|unique) (?:joke|poem|riddle|haiku|story|fun fact)",
)
_ABOUT_CHANCE = _any(r"probability|odds|chances?|expected|if (?:i|you|we)|why")


def wants_fresh_answer(text: str) -> str | None:
    ends = text if len(text) <= 2 * _END else f"{text[:_END]}\n{text[-_END:]}"
    ends = _STATED_DATE.sub("…", _QUOTED.sub("…", ends.lower().replace("’", "'")))
    clauses = [clause.strip() for clause in _CLAUSE_END.split(ends)]
    if _WRITING.match(ends):  # The rest is material: "Write to my manager that I am ill, and back tomorrow."
        del clauses[1:]
    keywords = len(ends) < 80 and not _NARRATING.search(ends)
    for clause in filter(None, clauses):
        live = _LIVE.search(clause) and not _TIMELESS.search(clause)
        if live or ((keywords or _ASKING.match(clause)) and _NOW.search(clause)):
            reason = "present-moment"
        elif _RANDOM.search(clause) and not _ABOUT_CHANCE.search(ends):
            reason = "random-or-new"
        else:
            continue
        if not _LASTING.search(clause):
            return reason
    return None
