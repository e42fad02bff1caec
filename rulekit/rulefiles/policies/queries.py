"""A CASE as a policy. Each WHEN is parsed by itself, so that each faulty one is named, and each can be changed."""

import bisect
import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from sqlglot import exp

from rulekit.errors import InputError, listed
from rulekit.model.policies import Action
from rulekit.rulefiles.policies.drafts import Changes, Entry, Form, PolicyOptions, Step
from rulekit.rulefiles.policies.grids import Text
from rulekit.rulefiles.policies.statements import declared_dialect, likely_dialect, parse_statement
from rulekit.rulefiles.policies.wording import reworded
from rulekit.rules.condition import canonical
from rulekit.rules.formulas import Constant, Way
from rulekit.rules.sql import Node, SqlReader, Token, TokenType, format_sql, parse_sql, parsed, tokens_of
from rulekit.values import Value

_COMMENT = re.compile(r"(?:--|#)[ \t]*(?P<line>[^\r\n]*)|/\*(?![!+])\s*(?P<block>.*?)\s*\*/", re.DOTALL)
# An id is P01 or HIGH_RISK, or a number that is marked as one. So "2 or more arrears" has none.
_ID = re.compile(
    r"""(?: (?i:rule\s+id|id) \s*[:=]\s* (?P<marked>\S+?)
        | (?i:rule\s+)? (?P<code> [A-Za-z]+[-_.]?\d[\w.-]*? | [A-Z]+(?:_[A-Z\d]+)+ )
        | (?i:rule\s+|\#) (?P<number>\d+)
        | (?P<item>\d+) (?=[.:)]\s) )
    (?: [\s:.,)]*$ | [:.,)]*\s+[-:\u2013\u2014]?\s* | : )""",
    re.VERBOSE,
)
_EXPORTED = "-- Dialect: "  # as the reporter `sql` opens
_KEYWORDS = (TokenType.WHEN, TokenType.THEN, TokenType.ELSE)


class _Branch(NamedTuple):
    """A WHEN, or with no `test` the ELSE. Its text runs from `start` to `stop`, and takes in its comments."""

    keyword: Token
    test: Sequence[Token]
    result: Sequence[Token]
    start: int
    stop: int
    comment: re.Match[str] | None


class Query(Form):
    def __init__(self, content: bytes, options: PolicyOptions, names: Collection[str] | None) -> None:
        super().__init__(content, options, names)
        self._file = Text.of(content, options)
        self._text = text = self._file.text
        declared = declared_dialect(text, options.dialect)
        self._dialect = likely_dialect(text) if declared is None else declared
        self._is_declared = declared is not None
        self._line_starts = [0, *(found.end() for found in re.finditer(r"\r\n?|\n", text))]
        tokens = tokens_of(text, self._dialect)
        cases = list(_outermost_cases(tokens))
        self._statement = parse_statement(_skeleton(text, cases), declared)
        output, case = self._chosen(cases)
        self._end, (self._subject, self._branches) = case[-1], self._parts(case)
        if names is None and all(each.token_type is not TokenType.STRING for each in case):  # so " may hold text
            names = list(_on_the_left(case))
        self._names = None if names is None else {name.casefold() for name in names}
        self._reader, self._is_nested = SqlReader(self._names), False
        self._columns: dict[tuple[str, str], Node] = {}  # all that is kept of the branches' trees, which are large
        for at, branch in enumerate(self._branches):
            self._read(at, branch)
        output.set("ifs", list(self._columns.values()))
        if self.draft.faults and text.startswith(_EXPORTED):
            raise InputError(
                "this is rulekit's export, which wraps each cell for a database. Use the rules that it was made from. "
                "For a CASE that reads back, write them with the reporter 'policy'."
            )
        self._statement.check_names(output)
        self.draft.notes += self._statement.row_notes()

    def _chosen(self, cases: Sequence[Sequence[Token]]) -> tuple[Node, Sequence[Token]]:
        """The CASE to read, in the statement's tree and as tokens."""
        outputs, wanted = self._statement.outputs(), self.options.action
        if not outputs:
            raise InputError("this SQL selects no CASE expression.")
        named = [each for each in outputs if each[0].casefold() == (wanted or "prediction").casefold()]
        if len(named) != 1 and (wanted or len(outputs) > 1):
            names = listed(name or "one with no name" for name, _ in outputs)
            raise InputError(f"this SQL has the CASEs {names}. Name the one to read as 'action' of the source 'file'.")
        name, node = (named or outputs)[0]
        if not isinstance(node.unnest(), exp.Case):
            raise InputError("a policy is one CASE that stands by itself, and this one is part of a larger expression.")
        if others := [repr(other) if other else "one with no name" for other, each in outputs if each is not node]:
            self.draft.notes.append(f"Only one CASE is read, and not {', '.join(others)}.")
        self.draft.decision = name or self.draft.decision
        return node.unnest(), cases[int(node.unnest().args["default"].name)]

    def _parts(self, case: Sequence[Token]) -> tuple[Sequence[Token], list[_Branch]]:
        """What stands between CASE and its first WHEN, and its branches."""
        depths = itertools.accumulate(map(_nesting, case))
        marks = [at for at, depth in enumerate(depths) if depth == 1 and case[at].token_type in _KEYWORDS]
        starts = [at for at in marks if case[at].token_type is not TokenType.THEN]
        thens, branches, free = set(marks).difference(starts), list[_Branch](), 0
        for start, stop in itertools.pairwise([*starts, len(case) - 1]):
            then = next(
                (at for at in range(start, stop) if at in thens), start if case[start].text.upper() == "ELSE" else stop
            )
            begin, end, comment = self._extent(case[start - 1 : stop + 1], free)
            branches.append(_Branch(case[start], case[start + 1 : then], case[then + 1 : stop], begin, end, comment))
            free = end
        return case[1 : starts[0] if starts else 1], branches

    def _extent(self, tokens: Sequence[Token], free: int) -> tuple[int, int, re.Match[str] | None]:
        """Of a branch, given with the token on either side: its text, and the comment that names it.

        That is the one after it on its line, or else one within it, or else one of those on the lines just above.
        """
        text, before, first, last = self._text, tokens[0], tokens[1], tokens[-2]
        gaps = [(one.end + 1, other.start) for one, other in itertools.pairwise(tokens)]
        found = [list(_COMMENT.finditer(text, *gap)) if gap[1] - gap[0] > 1 else [] for gap in gaps]
        after = [each for each in found[-1] if self._line(each.start()) == self._line(last.end)]
        above = [
            each for each in found[0] if each.start() >= free and self._line(each.start()) > self._line(before.end)
        ]
        comments = [*after, *itertools.chain.from_iterable(found[1:-1]), *reversed(above)]
        comment = next((each for each in comments if _ID.match(_said(each))), next(iter(comments), None))
        start = comment.start() if comment is not None and comment in above else first.start
        stop = after[-1].end() if after else last.end + 1
        return max(start - _indent(text, start), free), stop, comment

    def _line(self, position: int) -> int:
        return bisect.bisect_right(self._line_starts, position)

    # Reading

    def _read(self, at: int, branch: _Branch) -> None:
        line, attributes = self._line(branch.keyword.start), _attributes(branch.comment)
        action: Action = None
        try:
            result = self._parsed(branch.result) if branch.result else None
            if result is None:
                raise InputError("it has no THEN and action.")
            action = None if isinstance(result, exp.Case) else self._action(result)
            test = self._test(branch) if branch.keyword.token_type is TokenType.WHEN else None
            for column in exp.If(this=test, true=result).find_all(exp.Column):
                if (column.table, column.name) not in self._columns:
                    self._columns[column.table, column.name] = column.copy()
            inner = list(self._flattened(None if test is None else self._reader.conditions(test), result))
        except InputError as error:
            self.draft.fault(line, attributes.get("id"), error)
            self.draft.faulty_actions.append(action)
            return
        self._is_nested |= isinstance(result, exp.Case)
        for number, (conditions, outcome) in enumerate(inner, 1):
            numbered = {"id": f"{attributes['id']}.{number}"} if len(inner) > 1 and "id" in attributes else {}
            self.draft.entries.append(Entry(conditions, outcome, attributes | numbered, at, line))

    def _parsed(self, tokens: Sequence[Token]) -> Node:
        has_backslash = any(each.token_type is TokenType.STRING and "\\" in each.text for each in tokens)
        if has_backslash and not self._is_declared and all(each.text.lower() != "escape" for each in tokens):
            raise InputError("databases differ on a backslash in a text. Set 'dialect' to yours.")
        return parsed(tokens, self._text, self._dialect).unnest()

    def _test(self, branch: _Branch) -> Node:
        test = self._parsed(branch.test)
        return exp.EQ(this=self._parsed(self._subject), expression=test) if self._subject else test

    def _flattened(self, outer: Way | None, result: Node) -> Iterator[tuple[Way | None, Action]]:
        """A CASE after THEN or ELSE gives a rule for each of its own branches."""
        if not isinstance(result, exp.Case):
            yield outer, self._action(result)
            return
        for when in result.args["ifs"]:
            test = exp.EQ(this=result.this.copy(), expression=when.this.copy()) if result.this else when.this
            both = canonical([*(outer or ()), *self._reader.conditions(test)])
            yield from self._flattened(both, when.args["true"].unnest())
        yield from self._flattened(outer, (result.args.get("default") or exp.Null()).unnest())

    def _action(self, result: Node) -> Action:
        if isinstance(result, exp.Null):
            return None
        if not isinstance(action := self._reader.value(result), Constant):
            raise InputError(f"an action is a text in quotes or a number, and not {result.sql(comments=False)}.")
        return action.value

    # Writing

    def rewritten(self, changes: Changes) -> bytes:
        """Each branch takes the space before it along, so lines come and go whole."""
        if self._is_nested or self._subject:
            raise InputError("only a CASE of plain WHENs can be changed in place. Write a sheet, such as policy.csv.")
        text, branches = self._text, self._branches
        starts = [
            len(text[: each.start].rstrip()) if not at else branches[at - 1].stop for at, each in enumerate(branches)
        ]
        cuts = [
            max(start, each.start - _line_end_before(text, each.start))
            for start, each in zip(starts, branches, strict=True)
        ]
        remarks = [text[start:cut] for start, cut in zip(starts, cuts, strict=True)]  # comments that name no branch
        space = text[cuts[0] : branches[0].keyword.start]
        space = (
            self._file.line_end + re.sub(r"\S", " ", re.split(r"\r\n?|\n", space)[-1])
            if "\n" in space or "\r" in space
            else " "
        )
        pieces = [text[: starts[0]]]
        places = [place for at in range(len(branches)) for place in (-at - 1, at)]  # each remark, and then its branch
        for each in changes.arranged(places, self.draft.entries):
            if isinstance(each, int):
                pieces.append(remarks[-each - 1])
            elif each.old is None:
                pieces.append(space + self._new_branch(each.new, on_its_own_line=space != " "))
            else:
                pieces.append(self._changed_branch(each, cuts[each.old.at], changes))
        if not any(step.new.conditions is not None for step in changes.steps):
            raise InputError("a CASE needs a WHEN, and no rule is left.")
        return self._file.encoded("".join([*pieces, text[branches[-1].stop :]]))

    def _changed_branch(self, step: Step, start: int, changes: Changes) -> str:
        old, new = step.old, step.new
        assert old is not None
        branch, edits = self._branches[old.at], list[tuple[int, int, str]]()
        if new.conditions is not None and new.conditions != old.conditions:
            first, stop = branch.test[0].start, branch.test[-1].end + 1

            def read(part: str) -> Way:
                return changes.fit(parse_sql(part, self._names, self._dialect))

            edits.append((first, stop, reworded(self._text[first:stop], new.conditions, read, self._sql)))
        if new.action != old.action:
            edits.append((branch.result[0].start, branch.result[-1].end + 1, self._literal(new.action)))
        if (label := _label(new)) != _label(old):
            comment = branch.comment
            part = comment and ("line" if comment["line"] is not None else "block")
            edits.append(
                (*comment.span(part), label) if comment and part else (branch.stop, branch.stop, f" /* {label} */")
            )
        pieces = []
        for first, stop, instead in sorted(edits):
            pieces += [self._text[start:first], instead]
            start = stop
        return "".join([*pieces, self._text[start : branch.stop]])

    def _new_branch(self, entry: Entry, on_its_own_line: bool) -> str:
        opening = "ELSE" if entry.conditions is None else f"WHEN {self._sql(entry.conditions)} THEN"
        is_end_beside = self._line(self._end.start) == self._line(self._branches[-1].stop)
        label = _label(entry)
        comment = f"  -- {label}" if on_its_own_line and not is_end_beside else f" /* {label} */"
        return f"{opening} {self._literal(entry.action)}{comment if label else ''}"

    def _sql(self, conditions: Way) -> str:
        text = format_sql(conditions)
        return text if not self._dialect else str(exp.maybe_parse(text).sql(self._dialect))

    def _literal(self, action: Action) -> str:
        return "NULL" if action is None else str(exp.convert(action).sql(self._dialect))


def _nesting(token: Token) -> int:
    return (token.token_type is TokenType.CASE) - (token.token_type is TokenType.END)


def _outermost_cases(tokens: Sequence[Token]) -> Iterator[Sequence[Token]]:
    depth = start = 0
    for at, token in enumerate(tokens):
        if not depth:
            start = at
        depth = max(depth + _nesting(token), 0) if depth or token.token_type is TokenType.CASE else 0
        if not depth and at > start:
            yield tokens[start : at + 1]
    if depth:
        raise InputError(f"the CASE on line {tokens[start].line} has no END.")


def _skeleton(text: str, cases: Sequence[Sequence[Token]]) -> str:
    """The statement, in which each CASE only gives its own position. Its lines keep their numbers."""
    pieces, start = [], 0
    for number, case in enumerate(cases):
        breaks = "\n" * text.count("\n", case[0].start, case[-1].end)
        pieces += [text[start : case[0].start], f"CASE WHEN 1 = 1 THEN 0 {breaks}ELSE {number} END"]
        start = case[-1].end + 1
    return "".join([*pieces, text[start:]])


def _on_the_left(tokens: Sequence[Token]) -> Iterator[str]:
    """Names that are certainly columns, since they follow no = and stand in no list."""
    may_be_text = (TokenType.EQ, TokenType.NEQ, TokenType.COMMA, TokenType.LIKE, TokenType.THEN, TokenType.ELSE)
    for earlier, before, token in zip(tokens, tokens[1:], tokens[2:], strict=False):
        is_first_of_a_list = (earlier.token_type, before.token_type) == (TokenType.IN, TokenType.L_PAREN)
        is_a_name = token.token_type in (TokenType.VAR, TokenType.IDENTIFIER)
        if is_a_name and before.token_type not in may_be_text and not is_first_of_a_list:
            yield token.text


def _indent(text: str, position: int) -> int:
    """How many spaces and tabs stand just before it."""
    start = position
    while start and text[start - 1] in " \t":
        start -= 1
    return position - start


def _line_end_before(text: str, position: int) -> int:
    """Its length, or 0 if there is none."""
    return 2 if text.endswith("\r\n", 0, position) else int(text.endswith(("\r", "\n"), 0, position))


def _said(comment: re.Match[str]) -> str:
    return " ".join((comment["line"] or comment["block"] or "").split())


def _attributes(comment: re.Match[str] | None) -> dict[str, Value]:
    said = "" if comment is None else _said(comment)
    found = _ID.match(said)
    own, name = (found[str(found.lastgroup)], said[found.end() :]) if found else ("", said)
    return {key: value for key, value in (("id", own), ("name", name.strip())) if value}


def _label(entry: Entry) -> str:
    """The comment that gives an entry its id and name. Nothing in it can end the comment."""
    said = {key.casefold(): value for key, value in entry.attributes.items()}
    own, name = (" ".join(str(said.get(key, "")).split()) for key in ("id", "name"))
    is_known = (found := _ID.match(own)) is not None and found[str(found.lastgroup)] == own
    label = f"{own if is_known or not own else 'id: ' + own} {name}".strip()
    return label.replace("*/", "* /").replace("/*", "/ *").replace("${", "$ {").rstrip("\\")
