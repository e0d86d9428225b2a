"""The words that the tokeniser treats specially, found by giving the original candidates in every case."""

import re


class WordList:
    """Words that match in any case, except that a letter in square brackets must be as written."""

    def __init__(self, words: str) -> None:
        self._entries = words.split()
        self.lower_case = frozenset(words.replace("[", "").replace("]", "").lower().split())

    def __str__(self) -> str:
        """A regular expression for the longest word that matches."""
        longest_first = sorted(self._entries, key=len, reverse=True)
        alternatives = "|".join(map(re.escape, longest_first))
        return "(?i:" + alternatives.replace(r"\[", "(?-i:").replace(r"\]", ")") + ")"


# Written as one word and split after the third letter: `can not`, `gon na`.
FUSED_WORDS = WordList("cannot gimme gonna gotta lemme wanna")

# Abbreviations keep their dot. These usually precede a name.
LEADING_ABBREVIATIONS = WordList("""
    adj adm adv alex assoc asst atty attys ave brig capt cf cie cmdr col comdr cpl dept det dr drs elec ens ft
    gen gov govs hon insp invt jos lieut lt m[f]g m[t]g maj messrs mlle mme mr mrs ms msgr mt natl pfc ph pres
    prof profs pvt rep reps rev sen sens sfc sgt spc st ste supt supts treas vs wm
""")
# These may end a sentence, and so also part from a single letter stuck to their dot.
TRAILING_ABBREVIATIONS = WordList("""
    al ala apr ariz assn aug bancorp bhd bldg blvd bros calif co colo conn corp cos ct dak dec ed.d esq est
    etc ext feb fla fri ga inc ind intl jan jr jul jun kan kans ky ltd mar md mich minn mo mon mont neb nev
    nov oct okla penn ph.d plc rd rt sep sept seq sq sr sys tel tenn thu thurs tue tues univ va vt wed wis
    wisc wyo [A]rk [A]z [D]el [I]ll [L]a [M]ass [M]iss [O]re [P]a [T]ex [W]ash
    pt[e] pt[e]s pt[y] pt[y]s ppt[e] ppt[e]s ppt[y] ppt[y]s
""")
ABBREVIATIONS_BEFORE_A_NUMBER = WordList("art ca fig figs no nos op pp prop")
ABBREVIATIONS_BEFORE_LTD = WordList("pte pty")

POSSIBLE_ABBREVIATIONS = (
    LEADING_ABBREVIATIONS.lower_case
    | TRAILING_ABBREVIATIONS.lower_case
    | ABBREVIATIONS_BEFORE_A_NUMBER.lower_case
    | ABBREVIATIONS_BEFORE_LTD.lower_case
)

# Before one of these, capitalised, the dot after a single letter is a full stop and not an initial's.
SENTENCE_OPENERS = WordList("""
    a about according additionally after an as at but earlier he her here however if in it last many more mr.
    ms. now once one other our she since so some such that the their then there these they this we what when
    while yet you
""")

FILE_EXTENSIONS = WordList("""
    bat bmp c cgi class cpp dll doc docx exe gif gz h htm html jar java jpeg jpg mov mp3 pdf php pl png ppt ps
    py sql tar txt wav x xml zip
""")

# Kept whole although the general rules would split them.
IRREGULAR_WORDS = WordList("""
    c'mon cont'd. e'er ev'ry li'l nat'l nor'easter s'mores anti- pro- c++ c# f#
    -lrb- -rrb- -lsb- -rsb- -lcb- -rcb-
""")
PAIRS_OF_COUNTRIES = WordList("canada-u.s eu-u.s japan-u.s korean-u.s non-u.s sino-u.s u.s.-u.k u.s.-u.s.s.r")
