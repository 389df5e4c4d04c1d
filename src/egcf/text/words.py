"""Text as words, in any script."""

import re
import unicodedata
from functools import cache

# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces; Hangul glues particles to its words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3"
_EMOJI = "\u2600-\u27bf\u2b50\U0001f300-\U0001faff"
ASCII_GAPS = bytes(byte if byte > 127 or chr(byte).isalnum() else ord(" ") for byte in range(256))


@cache
def _word_pattern() -> re.Pattern[str]:
    # `\w` leaves out combining marks, which are the vowels of Indic scripts.
    marks = "".join(c for c in map(chr, range(0xE00)) if unicodedata.category(c)[0] == "M")
    pair, lone = f"(?=([{_UNSPACED}]{{2}}))", f"(?<![{_UNSPACED}])[{_UNSPACED}]"
    return re.compile(f"{pair}.|((?:[^\\W_{_UNSPACED}]|[{marks}]){{2,}}|{lone}|[{_EMOJI}])")


def split_words(text: str) -> list[str]:
    """Runs of two or more letters or digits, emoji, and each two adjacent characters of unspaced scripts."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    # Cutting at ASCII punctuation is many times quicker than the pattern, and leaves it little to do.
    pieces = folded.encode().translate(ASCII_GAPS).decode().split()
    if folded.isascii():
        return [piece for piece in pieces if len(piece) > 1]
    words: list[str] = []
    for piece in pieces:
        if not piece.isascii():
            words += [pair or word for pair, word in _word_pattern().findall(piece)]
        elif len(piece) > 1:
            words.append(piece)
    return words
