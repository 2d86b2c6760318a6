"""The tokens that the text formats share: words, quoted strings, lists of names and runs of numbers."""

from __future__ import annotations

import re
from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t as intp, bint, double, p_const_uchar, uchar, ulonglong

from gmtool.arrays import Floats
from gmtool.errors import InputError, quoted

END = cython.declare(cython.int, -1)
_EXACT_POWERS_OF_TEN = cython.declare(double[::1], np.array([float(10**power) for power in range(23)]))
_MOST_DIGITS = cython.declare(ulonglong, 10**17)
_ESCAPE = re.compile(r'\\(["\\])')


@cython.final
@cython.cclass
class Scanner:
    """A cursor in a text, for a recursive-descent parser. Each method first skips blanks and comments.

    ``line_comment`` is the character that starts a comment, or ``/`` for C's two kinds. A bare word ends at a
    blank, at a comment, or at any character of ``punctuation``. Bytes must be valid UTF-8; they spare a copy.
    """

    text = cython.declare(bytes, visibility="readonly")
    data: p_const_uchar
    size: intp
    comment: cython.int
    ends_word: uchar[::1]
    position = cython.declare(intp, visibility="public")
    low = cython.declare(double, visibility="readonly")  # the ends of what ``interval`` last read
    high = cython.declare(double, visibility="readonly")

    def __init__(self, text: str | bytes, line_comment: str = "", punctuation: str = "") -> None:
        self.text = text if isinstance(text, bytes) else text.encode("utf-8", "replace")
        self.data, self.size, self.position = self.text, len(self.text), 0
        self.comment = ord(line_comment) if line_comment else 256
        ends_word = np.zeros(256, np.uint8)
        ends_word[[*range(ord(" ") + 1), *punctuation.encode()]] = True
        self.ends_word = ends_word

    def line_at(self, position: int) -> int:
        return self.text.count(b"\n", 0, position) + 1

    def since(self, start: int) -> str:
        """Return the text from ``start`` up to the cursor."""
        return self.text[start : self.position].decode()

    def error(self, cause: str) -> InputError:
        """Return an error at the cursor, or at the last token if nothing is left."""
        at = len(self.text.rstrip()) if self._next() == END else self.position
        return InputError(cause, line=self.line_at(at))

    def unexpected(self, wanted: str) -> InputError:
        if self._next() == END:
            return self.error(f"the file ends where {wanted} should be")
        stop = max(self._word_end(self.position), self.position + 1)
        return self.error(
            f"expected {wanted}, found {quoted(self.text[self.position : stop].decode(errors='replace'))}"
        )

    @cython.ccall
    def mark(self) -> intp:
        """Return where the next token starts."""
        self._next()
        return self.position

    @cython.ccall
    def remaining(self) -> intp:
        """Return how many bytes are left, which is zero at the end of the text."""
        return self.size - self.mark()

    @cython.ccall
    def accept(self, symbol: str) -> bint:
        """Step over the one-character symbol, if it is next."""
        if self._next() != ord(symbol):
            return False
        self.position += 1
        return True

    def expect(self, symbol: str) -> None:
        if not self.accept(symbol):
            raise self.unexpected(f"'{symbol}'")

    @cython.ccall
    def word(self, wanted: str = "a name") -> str:
        """Read a bare word or a quoted string."""
        if self._next() == ord('"'):
            return self._string()
        start, stop = self.position, self._word_end(self.position)
        if start == stop:
            raise self.unexpected(wanted)
        self.position = stop
        return self.text[start:stop].decode()

    @cython.ccall
    def names(self, closer: str, count: intp = -1) -> list[str]:
        """Read names up to and over ``closer``, with or without commas between them.

        Bare names may hold blanks. They are taken to, when only that reading gives ``count`` names.
        """
        start = self.position
        words = self._names(ord(closer), False)
        if count < 0 or len(words) <= count:
            return words
        self.position = start
        phrases = self._names(ord(closer), True)
        return phrases if len(phrases) == count else words

    def phrases(self, closer: str) -> list[str]:
        """Read names up to and over ``closer``, where only commas part bare names."""
        return self._names(ord(closer), True)

    def skip_past(self, closer: str) -> bool:
        """Move past the next ``closer`` that is in no string or comment. Return False if the text ends first."""
        wanted: cython.int = ord(closer)
        at = self.position
        with cython.nogil:
            while at < self.size and self.data[at] != wanted:
                if self.data[at] == ord('"'):
                    at = self._string_end(at) + 1
                elif self.data[at] == self.comment and wanted != ord(";"):  # free text up to a ';' may hold a URL
                    at = max(self._comment_end(at), at + 1)
                else:
                    at += 1
        self.position = min(at + 1, self.size)
        return at < self.size

    @cython.ccall
    def whole_number(self, wanted: str) -> intp:
        self._next()
        at: intp = self.position
        value: intp = 0
        while self._is_digit(at) and at - self.position < 18:
            value = value * 10 + self.data[at] - ord("0")
            at += 1
        if at == self.position or self._word_end(at) != at:
            raise self.unexpected(wanted)
        self.position = at
        return value

    @cython.ccall
    def numbers(self, out: double[::1], start: intp, stop: intp) -> intp:
        """Read numbers into ``out[start:stop]``, with or without commas between them, and return how many."""
        for index in range(start, stop):
            if not self.at_number():
                return index - start
            out[index] = self._number()
            if self._next() == ord(","):
                self.position += 1
            if index & 0xFFFF == 0xFFFF:
                with cython.nogil:  # a long table must not keep the driver from its deadline
                    pass
        return stop - start

    def all_numbers(self) -> Floats:
        """Read numbers for as long as they come."""
        out = np.empty(64)
        count = self.numbers(out, 0, len(out))
        while count == len(out):
            out = np.concatenate([out, np.empty(3 * count)])
            count += self.numbers(out, count, len(out))
        return out[:count]

    @cython.ccall
    def at_number(self) -> bint:
        first = self._next()
        return ord("0") <= first <= ord("9") or first == ord(".") or first == ord("-") or first == ord("+")

    def labelled_rows(self, states: list[dict[str, int]], table: double[::1], places: intp[::1]) -> None:
        """Read rows of the form ``(state, ...) number, ...;`` into ``table``, and note where each one starts.

        ``states`` numbers each parent's states. The cursor stops before the first thing that is not a new and
        sound row, so that the caller can say what is wrong with it.
        """
        width = table.shape[0] // places.shape[0]
        while True:
            start = self.mark()
            row = self._row_number(states) if self.accept("(") else -1
            if row < 0 or places[row] or self.numbers(table, row * width, (row + 1) * width) < width:
                break
            if not self.accept(";"):
                break
            places[row] = start
        self.position = start

    @cython.ccall
    def on_same_line(self) -> bint:
        """Say whether another token follows before the line ends, without moving."""
        at = self.position
        while at < self.size and (self.data[at] == ord(" ") or self.data[at] == ord("\t")):
            at += 1
        if at == self.size or self.data[at] <= ord(" "):
            return False
        return self.data[at] != self.comment or self._comment_end(at) == at

    @cython.ccall
    def interval(self) -> bint:
        """Read ``p`` or ``[low, high]``, where a number may be a fraction. Return whether the ends differ."""
        if self._next() != ord("["):
            self.low = self.high = self._fraction()
            return False
        self.position += 1
        self.low = self._fraction()
        if not self.accept(","):
            raise self.unexpected("','")
        self.high = self._fraction()
        if not self.accept("]"):
            raise self.unexpected("']'")
        return self.low != self.high

    def indexed_lines(self, lines: Any, stop: intp) -> None:
        """Fill ``Lines`` up to ``stop`` from lines of whole numbers, then an interval, then perhaps a name."""
        indices: cython.int[:, ::1] = lines.indices
        low: double[::1] = lines.low
        high: double[::1] = lines.high
        tags: cython.int[::1] = lines.tags
        count: intp = 0
        wide: bint = False
        while count < stop and self._next() != END:
            for axis in range(indices.shape[0]):
                indices[axis, count] = self._index()
                if not self.on_same_line():
                    raise InputError(
                        f"this line needs {indices.shape[0] + 1} numbers", line=self.line_at(self.position)
                    )
            wide = self._store_interval(low, high, count, wide)
            if self.on_same_line():
                tags[count] = lines.names.setdefault(self.word(), len(lines.names) + 1)
                if self.on_same_line():
                    raise self.unexpected("the end of the line")
            count += 1
        lines.count, lines.wide = count, wide

    def drn_states(self, body: Any, stop: intp) -> None:
        """Fill a ``Body`` from the ``state``, ``action`` and ``target : p`` lines of DRN, up to choice ``stop``."""
        choice_starts: intp[::1] = body.choice_starts
        starts: intp[::1] = body.starts
        actions: cython.int[::1] = body.actions
        columns: cython.int[::1] = body.columns
        low: double[::1] = body.low
        high: double[::1] = body.high
        state_rewards: double[:, :, ::1] = body.state_rewards
        rewards: double[:, :, ::1] = body.rewards
        names: dict[str, int] = body.names
        size: intp = len(choice_starts) - 1
        states: intp = 0
        choices: intp = 0
        entries: intp = 0
        wide: bint = False
        while (first := self._next()) != END:
            if ord("0") <= first <= ord("9") and states and choices > choice_starts[states - 1]:
                target = self._index()
                if target >= size:
                    raise InputError(f"there is no state {target}, of {size}", line=self.line_at(self.position))
                if not self.accept(":"):
                    raise self.unexpected("':'")
                columns[entries] = target
                wide = self._store_interval(low, high, entries, wide)
                entries += 1
            elif states and self._keyword(b"action"):
                if choices == stop:
                    break
                name = self.word() if self.on_same_line() and self._next() != ord("[") else ""
                starts[choices], actions[choices] = entries, names.setdefault(name, len(names))
                if self._next() == ord("["):
                    self._reward_list(rewards, choices)
                choices += 1
            elif states < size and self._keyword(b"state"):
                if self._index() != states:
                    raise InputError(f"expected state {states}: they go in order", line=self.line_at(self.position))
                choice_starts[states] = choices
                while self.on_same_line():
                    if self._next() == ord("["):
                        self._reward_list(state_rewards, states)
                    else:
                        body.labels.setdefault(self.word("a label"), []).append(states)
                states += 1
            else:
                raise self.unexpected(f"a transition, an action, or one of the {size} states")
        choice_starts[states], starts[choices] = choices, entries
        body.counts, body.wide = (states, choices, entries), wide

    @cython.cfunc
    def _reward_list(self, rewards: double[:, :, ::1], owner: intp) -> bint:
        self.position += 1
        for structure in range(rewards.shape[0]):
            self.interval()
            rewards[structure, 0, owner], rewards[structure, 1, owner] = self.low, self.high
            self.accept(",")
        if not self.accept("]"):
            raise self.unexpected(f"']', since @reward_models names {rewards.shape[0]}")
        return True

    @cython.cfunc
    @cython.inline
    def _store_interval(self, low: double[::1], high: double[::1], count: intp, wide: bint) -> bint:
        """Leave ``high`` untouched, and so out of memory, until some interval is ``wide``."""
        if self.interval() and not wide:
            wide = True
            for earlier in range(count):
                high[earlier] = low[earlier]
        low[count] = self.low
        if wide:
            high[count] = self.high
        if count & 0xFFFF == 0xFFFF:
            with cython.nogil:  # a long file must not keep the driver from its deadline
                pass
        return wide

    @cython.cfunc
    def _keyword(self, word: bytes) -> bint:
        if self._word_end(self.position) != self.position + len(word):
            return False
        letters: p_const_uchar = word
        for at in range(len(word)):
            if self.data[self.position + at] != letters[at]:
                return False
        self.position += len(word)
        return True

    @cython.cfunc
    def _index(self) -> cython.int:
        value = self.whole_number("the number of a state or a choice")
        if value >= 1 << 30:
            raise InputError(f"the number {value} is too large", line=self.line_at(self.position))
        return value

    @cython.cfunc
    def _fraction(self) -> double:
        if not self.at_number():
            raise self.unexpected("a number")
        value = self._number()
        if self.position + 1 < self.size and self.data[self.position] == ord("/") and self._is_digit(self.position + 1):
            self.position += 1
            divisor = self._number()
            if divisor == 0:
                raise InputError("this fraction divides by zero", line=self.line_at(self.position))
            value /= divisor
        return value

    @cython.cfunc
    def _row_number(self, states: list[dict[str, int]]) -> intp:
        labels = self.names(")", len(states))
        if len(labels) != len(states):
            return -2
        row: intp = 0
        for axis in range(len(states)):
            state: intp = states[axis].get(labels[axis], -1)
            if state < 0:
                return -2
            row = row * len(states[axis]) + state
        return row

    @cython.cfunc
    def _names(self, closer: cython.int, keep_blanks: bint) -> list[str]:
        names: list[str] = []
        while (first := self._next()) != closer:
            if first == ord(",") or (first == ord("|") and closer == ord(")")):
                self.position += 1
            elif first == ord('"'):
                names.append(self._string())
            else:
                start, stop = self.position, self._name_end(closer, keep_blanks)
                if start == stop:
                    raise self.unexpected(f"a name or '{chr(closer)}'")
                names.append(self.text[start:stop].decode())
                self.position = stop
        self.position += 1
        return names

    @cython.cfunc
    def _name_end(self, closer: cython.int, keep_blanks: bint) -> intp:
        """Return where the bare name at the cursor ends. It may hold most punctuation, as in ``<5`` or ``f(x)``."""
        stop = self.position
        depth: intp = 0
        for at in range(self.position, self.size):
            byte = self.data[at]
            if byte <= ord(" "):
                if not keep_blanks or byte == ord("\n"):
                    break
                continue
            if (byte == closer and not depth) or (byte == ord("|") and closer == ord(")")):
                break
            if byte in b',;{}"' or (byte == self.comment and self._comment_end(at) > at):
                break
            if closer == ord(")"):
                depth += (byte == ord("(")) - (byte == ord(")"))
            stop = at + 1
        return stop

    @cython.cfunc
    def _string(self) -> str:
        start, stop = self.position, self._string_end(self.position)
        if stop >= self.size:
            raise self.error("this quotation mark is never closed")
        self.position = stop + 1
        text: str = self.text[start + 1 : stop].decode()
        return _ESCAPE.sub(r"\1", text) if "\\" in text else text

    @cython.cfunc
    def _number(self) -> double:
        """Convert a decimal number. Up to 17 digits over a small power of ten take a quotient; others go to Python."""
        start = at = self.position
        negative: bint = self.data[at] == ord("-")
        if negative or self.data[at] == ord("+"):
            at += 1
        digits: ulonglong = 0
        count, power, point = 0, 0, False
        while self._is_digit(at) or (not point and at < self.size and self.data[at] == ord(".")):
            if self.data[at] == ord("."):
                point = True
            else:
                if digits < _MOST_DIGITS:
                    digits = digits * 10 + (self.data[at] - ord("0"))
                count, power = count + 1, power - point
            at += 1
        stop = self._word_end(at)
        if 3 <= stop - at <= 4 and self.data[at] in b"eE" and self.data[at + 1] == ord("-"):  # as in 2e-05
            exponent: intp = 0
            at += 2
            while self._is_digit(at):
                exponent, at = 10 * exponent + self.data[at] - ord("0"), at + 1
            power -= exponent
        if stop == at and count and digits < _MOST_DIGITS and power >= -22:
            value: double = _quotient(digits, _EXACT_POWERS_OF_TEN[-power])
            if value >= 0:
                self.position = stop
                return -value if negative else value
        try:
            value = float(self.text[start:stop])
        except ValueError:
            raise self.unexpected("a number") from None
        if value - value != 0 or (value == 0 and digits):
            raise self.unexpected("a number within the range of 64-bit floating point")
        self.position = stop
        return value

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _is_digit(self, at: intp) -> bint:
        return at < self.size and ord("0") <= self.data[at] <= ord("9")

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _next(self) -> cython.int:
        """Skip blanks and comments, and return the next byte."""
        at = self.position
        while at < self.size:
            if self.data[at] <= ord(" "):
                at += 1
            elif self.data[at] == self.comment and self._comment_end(at) > at:
                at = self._comment_end(at)
            else:
                self.position = at
                return self.data[at]
        self.position = self.size
        return END

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _word_end(self, at: intp) -> intp:
        while at < self.size and not self.ends_word[self.data[at]]:
            if self.data[at] == self.comment and self._comment_end(at) > at:
                break
            at += 1
        return at

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _string_end(self, at: intp) -> intp:
        at += 1
        while at < self.size and self.data[at] != ord('"'):
            at += 2 if self.data[at] == ord("\\") else 1
        return at

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _comment_end(self, at: intp) -> intp:
        """Return where the comment that starts here ends, or ``at`` itself for a lone slash."""
        if self.comment == ord("/"):
            second = self.data[at + 1] if at + 1 < self.size else 0
            if second == ord("*"):
                at += 3
                while at < self.size and not (self.data[at - 1] == ord("*") and self.data[at] == ord("/")):
                    at += 1
                return min(at + 1, self.size)
            if second != ord("/"):
                return at
        while at < self.size and self.data[at] != ord("\n") and self.data[at] != ord("\r"):
            at += 1
        return at


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _quotient(digits: ulonglong, power: double) -> double:
    """Return digits / power correctly rounded, or -1 where it is too near a tie to tell.

    Digits that fit a float need one division (Clinger, 1990). For more, the division's remainder is found exactly, by
    splitting both numbers into halves whose products are exact (Dekker, 1971).
    """
    rounded: double = float(digits)
    rough: double = rounded / power
    if digits < 1 << 53:
        return rough
    high: double = _upper_half(rough)
    power_high: double = _upper_half(power)
    low: double = rough - high
    power_low: double = power - power_high
    remainder: double = rounded - high * power_high - high * power_low - low * power_high - low * power_low
    lost: double = cython.cast(intp, digits) - cython.cast(intp, rounded)
    correction: double = (remainder + lost) / power
    return rough + correction if rough + 0.9999 * correction == rough + 1.0001 * correction else -1


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _upper_half(value: double) -> double:
    scaled: double = 134217728.0 * value + value
    return scaled - (scaled - value)
