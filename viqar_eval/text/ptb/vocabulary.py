"""The words that the tokeniser treats specially, found by giving the original candidates in every case.

Each list is a regular-expression fragment per word. Case is ignored except where `(?-i:...)` says otherwise.
"""


def _any_of(words: str) -> str:
    """A pattern for the longest of `words` that matches, in any case."""
    return f"(?i:{'|'.join(sorted(words.split(), key=len, reverse=True))})"


# Written as one word and split after the third letter: `can not`, `gon na`.
FUSED_WORDS = frozenset({"cannot", "gimme", "gonna", "gotta", "lemme", "wanna"})
FUSED_WORD = _any_of(" ".join(sorted(FUSED_WORDS)))

# Abbreviations keep their dot. These usually precede a name...
LEADING_ABBREVIATION = _any_of("""
    adj adm adv alex assoc asst atty attys ave brig capt cf cie cmdr col comdr cpl dept det dr drs elec ens ft
    gen gov govs hon insp invt jos lieut lt maj messrs mlle mme mr mrs ms msgr mt natl pfc ph pres prof profs
    pvt rep reps rev sen sens sfc sgt spc st ste supt supts treas vs wm m(?-i:[ft])g
""")
# ...these may end a sentence, and so also part from a single letter stuck to their dot...
TRAILING_ABBREVIATION = _any_of(r"""
    al ala apr ariz assn aug bancorp bhd bldg blvd bros calif co colo conn corp cos ct dak dec esq est etc ext
    feb fla fri ga inc ind intl jan jr jul jun kan kans ky ltd mar md mich minn mo mon mont neb nev nov oct okla
    penn plc rd rt sep sept seq sq sr sys tel tenn thu thurs tue tues univ va vt wed wis wisc wyo
    ed\.d ph\.d pp?t(?-i:[ey])s?
    (?-i:A)(?:rk|z) (?-i:D)el (?-i:I)ll (?-i:L)a (?-i:M)[ai]ss (?-i:O)re (?-i:P)a (?-i:T)ex (?-i:W)ash
""")
# ...these are abbreviations only before a number, and these only before `Ltd` or `Limited`.
NUMBER_ABBREVIATION = _any_of("art ca fig figs no nos op pp prop")
COMPANY_ABBREVIATION = _any_of("pte pty")

# After these, capitalised, the dot of a single letter is a full stop and not an initial's.
SENTENCE_OPENER = "(?=[A-Z])" + _any_of(r"""
    a about according additionally after an as at but earlier he her here however if in it last many more mr\.
    ms\. now once one other our she since so some such that the their then there these they this we what when
    while yet you
""")

FILE_EXTENSION = _any_of("""
    bat bmp c cgi class cpp dll doc docx exe gif gz h htm html jar java jpeg jpg mov mp3 pdf php pl png ppt ps py
    sql tar txt wav x xml zip
""")

# Kept whole although the general rules would split them.
IRREGULAR_WORD = _any_of(r"""
    c'mon cont'd\. e'er ev'ry li'l nat'l nor'easter s'mores anti- pro- c\+\+ [cf]\# c\.d\.s -[lr][rsc]b-
""")
COUNTRY_PAIR = _any_of(r"(?:canada|eu|japan|korean|non|sino)-u\.s u\.s\.-u\.(?:k|s\.s\.r)")
