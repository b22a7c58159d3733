"""A file of JSON documents as the JSON Lines that it stands for: a line for each object, or each element of an array.

A record keeps its own spelling, so an array that is written again with more elements begins with the same lines.
"""

import json
import re
from typing import Literal

# A file stops short while it is being written. It is damaged if no record can be found after a broken one.
Ending = Literal["whole", "short", "damaged"]

# An array of objects, or an object that goes on below its first line.
OPENING = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*(\{|\]|\Z)|\{[ \t\r]*\n|\{.*\n[ \t]+")')
GAP = re.compile(r"[\s,\xef\xbb\xbf]*")
# What the parser stops at where the text ends too soon: a string with no end, or the start of a word or number.
CUT = re.compile(r'("([^"\\\n]|\\.?)*+|[\w.+\\-]*)[\s\0]*\Z')
BROKEN = "\0broken"  # stands in for a record that is not JSON
DECODER = json.JSONDecoder(parse_int=len, parse_float=len)  # only a record's end is wanted


def document_lines(content: bytes) -> tuple[bytes, Ending]:
    text = content.decode("latin-1")  # a character for each byte. The parser checks that each line is UTF-8
    del content
    lines = bytearray()
    at, is_in_array = 0, False
    while (at := GAP.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        if text[at] == "[]"[is_in_array]:
            at, is_in_array = at + 1, not is_in_array
            continue
        try:
            end = DECODER.raw_decode(text, at)[1]
            line = text[at:end].replace("\n", "").replace("\r", "")
        except (json.JSONDecodeError, RecursionError) as error:
            if CUT.match(text, getattr(error, "pos", at)):
                return bytes(lines), "short"
            end, line = next_record(text, at), BROKEN
            if end < 0:
                return bytes(lines), "damaged"
        lines += f"{line}\n".encode("latin-1")
        at = end
    return bytes(lines), "short" if is_in_array else "whole"


def next_record(text: str, broken: int) -> int:
    """Where the next object begins that is indented as the broken one is, or -1."""
    indent = text[text.rfind("\n", 0, broken) + 1 : broken]
    return -1 if indent.strip() else text.find(f"\n{indent}{{", broken)
