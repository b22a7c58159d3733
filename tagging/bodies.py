"""The JSON events in a response's body, from bytes that may be cut anywhere, in bounded memory."""

import json
import re
from base64 import b64decode
from contextlib import suppress

from tieout.tagging.streams import Reply

MAX_BYTES = 16 * 2**20  # of a document or an event. A longer one is read from its two ends
END_BYTES = 2**16
LEADING_ID = re.compile(rb'\s*\{\s*("id"\s*:\s*"[^"]*")')
TRAILING_KEY = re.compile(rb'[,{]\s*(?="(?:model|service_tier|usage|usageMetadata)"\s*:)')
# An event with a usage, or with a reason for finishing. The rest hold only text, and are not worth parsing.
TELLS_COST = (re.compile(rb'sage"\s*:\s*\{'), re.compile(rb'eason"\s*:\s*"'))
decode = json.JSONDecoder().decode


def body_reader(content_type: str, reply: Reply) -> "Body":
    if "amazon.eventstream" in content_type:
        return AmazonEvents(reply)
    return Document(reply) if "json" in content_type else ServerSentEvents(reply)


class Body:
    def __init__(self, reply: Reply) -> None:
        self.reply = reply
        self.held = bytearray()
        self.is_clipped = False

    def feed(self, data: bytes) -> None:
        """Hold more of the document or event. Past the limit, only its two ends are held."""
        if self.is_clipped or len(self.held) + len(data) > MAX_BYTES:
            start = (self.held[:END_BYTES] + data[:END_BYTES])[:END_BYTES]
            self.held = start + (self.held[-END_BYTES:] + data[-END_BYTES:])[-END_BYTES:]
            self.is_clipped = True
        else:
            self.held += data

    def end(self) -> None:
        """The body is over, whole or not."""

    def parse(self, text: bytes | bytearray) -> object:
        """None for what is cut short or is not JSON."""
        if not self.is_clipped:
            return parsed(text)
        opening = LEADING_ID.match(text)
        start = b"{" + opening[1] + b"," if opening else b"{"
        # The rest of a document parses only from a key of its outermost object.
        rests = (parsed(start + text[key.end() :]) for key in TRAILING_KEY.finditer(text, END_BYTES))
        return next(filter(None, rests), None) or parsed(start.rstrip(b",") + b"}")


class Document(Body):
    def end(self) -> None:
        document = self.parse(self.held)
        if isinstance(document, list):  # Gemini's stream, when it is not asked for as events
            for event in document:
                self.reply.add_event(event)
        elif isinstance(document, dict):
            self.reply.add_document(document)


class ServerSentEvents(Body):
    """Once the reply's id is known, bytes wait and are searched together, which is faster than event by event."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self.waiting = bytearray()

    def feed(self, data: bytes) -> None:
        self.waiting += data
        if len(self.waiting) > END_BYTES or not self.reply.has_begun:
            self.read_waiting()

    def end(self) -> None:
        self.read_waiting()
        self.end_line()

    def read_waiting(self) -> None:
        first, newline, rest = bytes(self.waiting).partition(b"\n")
        self.waiting.clear()
        self.read_lines(first + newline)
        self.read_lines(rest[rest.rfind(b"\n", 0, self.first_wanted(rest)) + 1 :])

    def read_lines(self, data: bytes) -> None:
        for piece in data.splitlines(keepends=True):
            super().feed(piece)
            if piece.endswith((b"\n", b"\r")):
                self.end_line()

    def end_line(self) -> None:
        if self.held.startswith(b"data:") and self.first_wanted(self.held) < len(self.held):
            self.reply.add_event(self.parse(self.held[5:]))
        self.held.clear()
        self.is_clipped = False

    def first_wanted(self, text: bytes | bytearray) -> int:
        if self.reply.has_finished or not self.reply.has_begun:
            return 0
        place = len(text)
        for pattern in TELLS_COST:
            if match := pattern.search(text, 0, place):
                place = match.start()
        return place


class AmazonEvents(Body):
    """A frame has its length, its headers' length, a checksum, the headers, JSON and another checksum."""

    def feed(self, data: bytes) -> None:
        self.held += data
        while len(self.held) >= 12:
            size = int.from_bytes(self.held[:4], "big")
            if not 16 <= size <= MAX_BYTES:
                raise ValueError("not an event stream")
            if len(self.held) < size:
                return
            event = parsed(self.held[12 + int.from_bytes(self.held[4:8], "big") : size - 4])
            del self.held[:size]
            if isinstance(event, dict) and "bytes" in event:  # the model's own event, from InvokeModel
                event = parsed(b64decode(event["bytes"]))
            self.reply.add_event(event)


def parsed(text: bytes | bytearray) -> object:
    with suppress(ValueError, RecursionError):
        return decode(text.decode(errors="replace"))
    return None
