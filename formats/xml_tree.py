"""XML as a tree of elements, read safely, with line numbers for messages."""

import re
from xml.etree.ElementTree import Element, ParseError, fromstring
from xml.parsers import expat

from gmtool.arrays import Floats
from gmtool.errors import InputError

from .scanner_kernel import Scanner
from .source import Source

# What XML parsers refuse and real files have: blanks before the declaration, and JavaBayes' declaration in capitals.
_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?(\s*)(?:<\?XML[^>]*>|(<\?xml[^>]*>))?")
_XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_NUMBER_SEPARATORS = ","


class XmlTree:
    """A parsed document. Tags have lost their namespace, and are in lower case."""

    def __init__(self, source: Source) -> None:
        opening = _OPENING.match(source.data)
        assert opening is not None  # every part of the pattern is optional
        self._data = (opening[2] or b"") + opening[1] + source.data[opening.end() :]
        try:
            self._refuse_entities()
            self.root = fromstring(self._data)
        except (ParseError, expat.ExpatError) as error:
            line = error.position[0] if isinstance(error, ParseError) else error.lineno
            raise InputError(f"this is not well-formed XML: {expat.ErrorString(error.code)}", line=line) from None
        except (LookupError, ValueError) as error:
            raise InputError(f"cannot use the XML declaration's encoding: {error}", line=1) from None
        plain: dict[str, str] = {}
        for element in self.root.iter():
            element.tag = plain.get(element.tag) or plain.setdefault(element.tag, element.tag.split("}")[-1].lower())

    def _refuse_entities(self) -> None:
        """No model needs an entity of its own, and with none there are no entity bombs and nothing to fetch."""
        parser = expat.ParserCreate()

        def refuse(*_: object) -> None:
            raise InputError("the file declares an XML entity, which is not allowed", line=parser.CurrentLineNumber)

        def stop(*_: object) -> None:
            raise StopIteration  # declarations come before the first element

        parser.EntityDeclHandler, parser.StartElementHandler = refuse, stop
        try:
            parser.Parse(self._data, True)
        except StopIteration:
            return

    def line_of(self, element: Element) -> int:
        """Parse once more to find an element's line, which the fast parser does not keep and few runs need."""
        parser, lines = expat.ParserCreate(), []
        parser.StartElementHandler = lambda *_: lines.append(parser.CurrentLineNumber)
        parser.Parse(self._data, True)
        return next(line for line, other in zip(lines, self.root.iter(), strict=True) if other is element)

    def error(self, cause: str, element: Element) -> InputError:
        return InputError(cause, line=self.line_of(element))

    def only(self, parent: Element, tag: str) -> Element:
        if len(found := parent.findall(tag)) != 1:
            raise self.error(f"<{parent.tag.upper()}> needs one <{tag.upper()}>, and has {len(found)}", parent)
        return found[0]

    def numbers(self, element: Element) -> Floats:
        scanner = Scanner(element.text or "", punctuation=_NUMBER_SEPARATORS)
        try:
            numbers = scanner.all_numbers()
            if scanner.remaining():
                raise scanner.unexpected("a number")
        except InputError as error:
            raise InputError(error.cause, line=self.line_of(element) + (error.line or 1) - 1) from None
        if len(element):
            raise self.error(f"expected a number, found <{element[0].tag.upper()}>", element[0])
        return numbers


def text_of(element: Element) -> str:
    text = element.text or ""
    return text if element.get(_XML_SPACE) == "preserve" else text.strip()
