"""The parts of an XML element, or an error that names what it lacks."""

from xml.etree.ElementTree import Element

from rulekit import InputError

PREDICATES = ("SimplePredicate", "SimpleSetPredicate", "CompoundPredicate", "True", "False")


def attribute(element: Element, name: str) -> str:
    if name not in element.attrib:
        raise InputError(f"a {element.tag} lacks its {name}.")
    return element.attrib[name]


def number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{text!r} is not a number.") from None


def predicate_of(rule: Element) -> Element:
    for child in rule:
        if child.tag in PREDICATES:
            return child
    raise InputError("it has no predicate.")


def extension(element: Element, name: str) -> str | None:
    """A fact that the reporter `pmml` left there."""
    found = element.find(f"Extension[@extender='rulekit'][@name='{name}']")
    return None if found is None else attribute(found, "value")


def arguments(call: Element) -> list[Element]:
    return [child for child in call if child.tag != "Extension"]


def require(element: Element, name: str, value: str) -> None:
    """Refuse an attribute that has another value."""
    if element.get(name, value) != value:
        raise InputError(f"{name}={element.get(name)!r} on a {element.tag} is not supported.")


def forbid(element: Element, *tags: str) -> None:
    for child in element:
        if child.tag in tags:
            raise InputError(f"{child.tag} in a {element.tag} is not supported.")
