"""The guards' word lists."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


NEGATIONS = _words("not no never without non")
FILLERS = _words("a an the do does did please any")
SYMMETRIC = _words("and or vs versus v with plus times x compared differ different")
"""Words whose two sides can change places."""
OPPOSITES = _words("""
    on/off enable/disable enabled/disabled with/without before/after above/below over/under up/down min/max
    minimum/maximum more/less more/fewer most/least increase/decrease increasing/decreasing raise/lower high/low
    higher/lower highest/lowest largest/smallest biggest/smallest longest/shortest best/worst first/last
    ascending/descending import/export upload/download upgrade/downgrade encrypt/decrypt encode/decode add/remove
    include/exclude including/excluding allow/block allow/deny accept/reject show/hide open/close start/stop
    buy/sell buying/selling deposit/withdraw pros/cons true/false left/right north/south east/west inner/outer
    inside/outside push/pull always/never even/odd positive/negative uppercase/lowercase gain/lose
""")
ENGLISH = _words("""
    the of and to is are was what how why when where who which does can should you it for with that this my from
    there be have at or if not
""")
FOREIGN = _words("""
    el los las una que qué cómo como cuál cuánto cuántos cuándo dónde por para es está puedo del mi se en de y un la
    le les des une est quel quelle quels comment pourquoi combien je pour dans avec mon du et qui sur où der das ein
    eine einen ist wie ich und nicht mein meine kann wo wer warum von zu für mit auf im viele il di che della sono
    cosa quanto quale posso perché gli qual é não uma meu minha em da onde het een hoe ik mijn wat hur jag är vad
    och hvordan hvad hva jeg jak czy się jest co nie nasıl nedir bir için ne apa bagaimana yang saya cara di là của
    không làm mikä miten ang ano paano
""")
"""Common words of other languages in the Latin alphabet that are rare in English."""
