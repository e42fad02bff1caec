"""A decision table in DMN, as a policy or as a sum of points. It is written back by changing only some of its bytes."""

import contextlib
import functools
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from xml.sax.saxutils import escape, quoteattr

from rulekit.errors import InputError, listed
from rulekit.model.policies import Action
from rulekit.model.scorecards import Scorecard
from rulekit.model.sets import Hit, RuleSet
from rulekit.reading.options import spelled_as_in
from rulekit.rulefiles.policies import feel
from rulekit.rulefiles.policies.drafts import Changes, Entry, Form, PolicyOptions, Step
from rulekit.rulefiles.policies.xml_edits import Edit, Element, Xml
from rulekit.rules.condition import Condition, canonical, implies
from rulekit.rules.formulas import Way, all_of, complement, unfolded
from rulekit.rules.words import free_name
from rulekit.values import Value

_HITS: dict[str, Hit] = {"FIRST": "first", "UNIQUE": "unique", "ANY": "any", "PRIORITY": "priority"}
_SUM = "COLLECT with SUM"
_KINDS = {"string": "text", "dateTime": "date and time", "integer": "number", "long": "number", "double": "number"}
_WHOLE_TYPES = ("integer", "long", "date")
_DEFAULT_OUTPUTS = -1  # stands for the place of a default that is no rule


# Reading


class DecisionTable(Form):
    """An entry is `at` its rule's position in the table."""

    def __init__(self, content: bytes, options: PolicyOptions, names: Collection[str] | None) -> None:
        super().__init__(content, options, names)
        self.xml = Xml(content)
        self._decision, self.table = self._chosen()
        self.hit_policy = self._hit_policy()
        self.rules, self.outputs = self.table.all("rule"), self.table.all("output")
        if not self.outputs:
            raise InputError("the table has no output.")
        self.expressions = [each.one("inputExpression") or each for each in self.table.all("input")]
        columns = self._columns()
        self.inputs = [self._input(place, columns) for place in range(len(self.expressions))]
        self.tests = functools.cache(self._tests)
        self._name_attributes()
        self._read_declarations()
        self._priorities = self._output_priorities() if self.hit_policy == "PRIORITY" else {}
        self._read_rules()
        self._read_default()

    def model(self) -> RuleSet:
        if self.hit_policy != _SUM:
            return super().model()
        return Scorecard(self.draft.ifs(), [_points(each.action) for each in self.draft.rules], 0, self.draft.decision)

    def rewritten(self, changes: Changes) -> bytes:
        return _Rewriting(self, changes).content()

    def _chosen(self) -> tuple[Element, Element]:
        """The decision to read, and its table."""
        decisions, wanted = self.xml.root.all("decision"), self.options.action
        tables = [(each, table) for each in decisions if (table := each.one("decisionTable")) is not None]
        if not tables:
            raise InputError("none of its decisions is a decision table, and no other kind of logic is read.")
        names = listed(repr(_title(each)) for each, _ in tables)
        if wanted is not None:
            known = {name: pair for pair in tables for name in (pair[0].get("id"), _title(pair[0]))}
            if (name := spelled_as_in(known, wanted)) not in known:
                raise InputError(f"action: it has no decision table {wanted!r}. It has {names}.")
            tables = [known[name]]
        if len(tables) > 1:
            raise InputError(f"it has the tables {names}. Name the one to read as 'action' of the source 'file'.")
        decision, table = tables[0]
        links = [link for each in decision.all("informationRequirement") for link in each.all("requiredDecision")]
        if links:
            titles = {f"#{each.get('id')}": _title(each) for each in decisions}
            needed = listed(repr(titles.get(link.get("href"), link.get("href"))) for link in links)
            raise InputError(f"{_title(decision)!r} needs the result of {needed}, and an input must be a column.")
        if wanted is None and (others := [repr(_title(each)) for each in decisions if each is not decision]):
            self.draft.notes.append(f"Only the table {_title(decision)!r} is read, and not {listed(others)}.")
        return decision, table

    def _hit_policy(self) -> str:
        hit = self.table.get("hitPolicy").strip().upper() or "UNIQUE"
        if hit == "COLLECT" and self.table.get("aggregation"):
            hit += f" with {self.table.get('aggregation').upper()}"
        if hit not in (*_HITS, _SUM):
            raise InputError(f"the hit policy {hit} is not read. Those that are: {', '.join([*_HITS, _SUM])}.")
        if hit == _SUM and len(self.table.all("output")) > 1:
            raise InputError(f"a table with the hit policy {_SUM} has one output, and this has several.")
        self.draft.hit = _HITS.get(hit, "first")
        return hit

    def _columns(self) -> dict[str, str]:
        """The column that each known name stands for. One that FEEL cannot spell is the label of its input."""
        columns = {name: name for name in self.names or ()}
        for each in self.xml.root.all("inputData"):
            name, label = each.get("name"), each.get("label")
            if spelled_as_in(self.names or (), name) not in columns:
                columns[name] = label if label and _is_same(name, feel.feel_name(label)) else name
        return columns

    def _input(self, place: int, columns: Mapping[str, str]) -> str | feel.Truth | None:
        """None if it cannot be read, which matters only if some rule tests it."""
        expression = self.expressions[place]
        try:
            if not self._feel(expression):
                raise InputError("it has no expression.")
            return feel.parse_input(self._feel(expression), columns)
        except InputError as error:
            cells = (cell for rule in self.rules for cell in rule.all("inputEntry")[place : place + 1])
            if any(cell.text("text") not in ("", feel.ANYTHING) for cell in cells):
                self.draft.fault(expression.line, f"the input {expression.text('text') or place + 1!r}", error)
            return None

    def _feel(self, expression: Element | None) -> str:
        """Its text. Whatever its language, a plain name or value means the same."""
        if expression is None:
            return ""
        text = expression.text("text")
        language = expression.get("expressionLanguage") or self.xml.root.get("expressionLanguage") or "feel"
        is_plain = expression.tag != "inputEntry" and re.fullmatch(r'-?[\w.]+|"[^"$#\\]*"', text)
        if "feel" not in language.lower() and text not in ("", feel.ANYTHING) and not is_plain:
            raise InputError(f"{text!r} is in {language}, and only FEEL is read.")
        return text

    def _tests(self, place: int, cell: str) -> Way:
        column = self.inputs[place]
        if column is None:
            return ()
        try:
            way = column.tested(cell) if isinstance(column, feel.Truth) else feel.parse_tests(column, cell)
            for each in unfolded(way):
                if "" in each.values and (each.op in ("==", "in")) != each.or_missing:
                    raise InputError('a blank cell is a missing one, so write null beside "" or in its place.')
        except InputError as error:
            raise InputError(f"under {self.expressions[place].text('text')!r}, {error}") from None
        return way

    def _name_attributes(self) -> None:
        """For the further outputs and for the annotations. A sum is of whichever of its names the rows have."""
        taken = {"id", "action", "description"}
        further = enumerate(self.outputs[1:], 2)
        self.draft.outputs = [free_name(_title(each) or f"output {number}", taken) for number, each in further]
        self.annotations = [free_name(each.get("name") or "annotation", taken) for each in self.table.all("annotation")]
        titles = [_title(self._decision), self.outputs[0].get("name"), self.table.get("outputLabel")]
        if self.draft.outputs:
            titles.insert(0, self.outputs[0].get("name"))
        elif self.hit_policy == _SUM and (names := self.names) is not None:
            titles.sort(key=lambda title: spelled_as_in(names, title) not in names)
        self.draft.decision = next(filter(None, titles), "action")

    def _read_declarations(self) -> None:
        """The values that each input lists, or else its type does."""
        for place, (element, column) in enumerate(zip(self.table.all("input"), self.inputs, strict=True)):
            if not isinstance(column, str):
                continue
            self.draft.inputs.append(column)
            type_name = self.expressions[place].get("typeRef")
            if type_name.rpartition(":")[2] in _WHOLE_TYPES:
                self.draft.whole.append(str(column))
            try:
                way = self.tests(place, element.text("inputValues", "text") or self._values_of_type(type_name))
                self.draft.declared += [way] if way else []
            except InputError as error:
                self.draft.notes.append(f"Some input values are passed over: {error}")

    def _values_of_type(self, name: str) -> str:
        types = [each for each in self.xml.root.all("itemDefinition") if each.get("name") == name.rpartition(":")[2]]
        return types[0].text("allowedValues", "text") if types else ""

    def allowed_values(self, output: Element) -> list[Value | None]:
        """Those that the output lists, or else its type. There are none if it allows any."""
        type_name = output.get("typeRef") or self.table.get("typeRef")
        text = output.text("outputValues", "text") or self._values_of_type(type_name)
        return feel.parse_literals(text) if text else []

    def _output_priorities(self) -> dict[int, dict[Value | None, int]]:
        """For the position of each output that lists its values, the rank of each."""
        try:
            lists = list(map(self.allowed_values, self.outputs))
        except InputError as error:
            raise InputError(f"the hit policy PRIORITY needs a plain list of output values: {error}") from None
        if not any(lists):
            raise InputError("the hit policy PRIORITY goes by the order of outputValues, and no output has them.")
        return {at: {value: rank for rank, value in enumerate(values)} for at, values in enumerate(lists) if values}

    def results(self, entry: Entry) -> list[Action]:
        """One for each output."""
        return [entry.action, *map(entry.attributes.get, self.draft.outputs)]

    def rank(self, entry: Entry) -> list[int]:
        """The lowest decides. Unless the hit policy is PRIORITY, all are equal."""
        results = self.results(entry)
        for at, ranks in self._priorities.items():
            if results[at] not in ranks:
                raise InputError(
                    f"{feel.format_literal(results[at])} is not among the outputValues, so has no priority."
                )
        return [ranks[results[at]] for at, ranks in self._priorities.items()]

    def _read_rules(self) -> None:
        ranks = {}
        for at, rule in enumerate(self.rules):
            try:
                entry = self._entry(at, rule)
                ranks[at] = self.rank(entry)
                self.draft.entries.append(entry)
            except InputError as error:
                self.draft.fault(rule.line, _id_of(rule) or None, error)
        self.draft.entries.sort(key=lambda entry: ranks[entry.at])

    def _entry(self, at: int, rule: Element) -> Entry:
        cells, results = rule.all("inputEntry"), rule.all("outputEntry")
        if (len(cells), len(results)) != (len(self.inputs), len(self.outputs)):
            raise InputError("it needs one entry for each input and each output of the table.")
        conditions = all_of(self.tests(place, self._feel(cell)) for place, cell in enumerate(cells))
        action, further = self._outcome(results)
        if self.hit_policy == _SUM:
            _points(action)
        remarks = [each.text("text") for each in rule.all("annotationEntry")]
        said = {"id": _id_of(rule), "description": rule.text("description")}
        said |= zip(self.annotations, remarks, strict=False)
        return Entry(conditions, action, further | {name: text for name, text in said.items() if text}, at, rule.line)

    def _outcome(self, results: Sequence[Element | None]) -> tuple[Action, dict[str, Value]]:
        """The action, and the further outputs."""
        values = []
        for text in map(self._feel, results):
            try:
                values.append(None if text == feel.ANYTHING else feel.parse_literal(text))
            except InputError:
                raise InputError(
                    f"an output is one text in quotes, number, true, false or null, not {text!r}."
                ) from None
        further = zip(self.draft.outputs, values[1:], strict=True)
        return values[0], {name: value for name, value in further if value is not None}

    def _read_default(self) -> None:
        """Failing one among the outputs, a last rule that fits every row is the default of a FIRST table."""
        entries, line = self.draft.entries, self.outputs[0].line
        try:
            action, further = self._outcome([each.one("defaultOutputEntry") for each in self.outputs])
            if self.hit_policy == _SUM and action:
                raise InputError("a sum of no rules is 0, and can have no other default.")
        except InputError as error:
            self.draft.fault(line, "the default", error)
            return
        if self.hit_policy != _SUM and (action is not None or further):
            entries.append(Entry(None, action, further, _DEFAULT_OUTPUTS, line))
        elif self.hit_policy == "FIRST" and entries and not entries[-1].conditions:
            entries[-1] = entries[-1]._replace(conditions=None)


def _title(element: Element) -> str:
    return element.get("name") or element.get("label") or (element.get("id") if element.tag == "decision" else "")


def _id_of(rule: Element) -> str:
    """One that XML does not allow is the rule's label."""
    own, label = rule.get("id"), rule.get("label")
    return label if label and _is_same(own, feel.xml_id(label)) else own


def _is_same(name: str, other: str) -> bool:
    """A name that is taken is written with underscores after it."""
    return name.rstrip("_") == other.rstrip("_")


def _points(action: Action) -> float:
    if action is None or isinstance(action, str | bool):
        raise InputError(f"a sum needs a number, and its output is {feel.format_literal(action)}.")
    return action


def _kind(element: Element) -> str:
    """Of an input's expression or an output, as `format_literal` takes it."""
    name = element.get("typeRef").rpartition(":")[2]
    return _KINDS.get(name, name)


# Writing back


class _Rewriting:
    def __init__(self, file: DecisionTable, changes: Changes) -> None:
        self._file, self._xml, self._changes = file, file.xml, changes
        self._ids = file.xml.ids()

    def content(self) -> bytes:
        file, steps, default = self._file, list(self._changes.steps), None
        if steps and steps[-1].new.conditions is None:
            if file.hit_policy == _SUM:
                raise InputError("the table adds up points, and these rules are a list. Try the reporter 'dmn'.")
            old = steps[-1].old
            is_a_rule = file.hit_policy == "FIRST" if old is None else old.at != _DEFAULT_OUTPUTS
            default = None if is_a_rule else steps.pop()
        edits = [*self._default_edits(default), self._rules_edit(self._in_order(steps))]
        if self._needs_order(steps):
            edits.append(self._xml.with_attribute(file.table, "hitPolicy", "FIRST"))
        return self._xml.encoded(self._xml.edited(edits))

    def _in_order(self, steps: Sequence[Step]) -> Sequence[Step]:
        """A PRIORITY table has its rules in any order. It keeps that, unless they would then decide in another."""
        file = self._file
        if file.hit_policy != "PRIORITY":
            return steps
        arranged = Changes(steps, self._changes.fit).arranged(range(len(file.rules)), file.draft.rules)
        kept = [each for each in arranged if isinstance(each, Step)]
        return kept if sorted(kept, key=lambda step: file.rank(step.new)) == steps else steps

    def _needs_order(self, steps: Sequence[Step]) -> bool:
        """Whether the table's own hit policy may no longer come to the answer of the first rule that fits."""
        file = self._file
        if file.hit_policy == "PRIORITY":
            return any(file.rank(one.new) > file.rank(other.new) for one, other in itertools.pairwise(steps))
        if file.hit_policy not in ("UNIQUE", "ANY"):
            return False

        def clash(one: Entry, other: Entry) -> bool:
            may_overlap = file.hit_policy == "ANY" and file.results(one) == file.results(other)
            return not may_overlap and not _are_apart(*(self._changes.fit(e.conditions or ()) for e in (one, other)))

        def is_changed(old: Entry | None, new: Entry) -> bool:
            is_other_result = old is not None and file.hit_policy == "ANY" and file.results(old) != file.results(new)
            return old is None or old.conditions != new.conditions or is_other_result

        changed = [step for step in steps if is_changed(step.old, step.new)]
        return any(clash(step.new, other.new) for step in changed for other in steps if other is not step)

    def _default_edits(self, step: Step | None) -> Iterator[Edit]:
        file = self._file
        old = next((entry for entry in file.draft.entries if entry.at == _DEFAULT_OUTPUTS), Entry(None, None, {}))
        after = [None] * len(file.outputs) if step is None else file.results(step.new)
        for output, was, value in zip(file.outputs, file.results(old), after, strict=True):
            if value is not None and value != was:
                yield self._xml.with_text(output, ["defaultOutputEntry", "text"], self._result(output, value))
            elif value != was and (entry := output.one("defaultOutputEntry")) is not None:
                yield Edit(entry.start - len(self._xml.margin(entry)), self._xml.stop(entry), "")

    def _rules_edit(self, steps: Sequence[Step]) -> Edit:
        """The space and the comments before a rule go with it."""
        xml, rules = self._xml, self._file.rules
        header = list(itertools.takewhile(lambda child: child.tag != "rule", self._file.table.children))
        stops, texts = [xml.stop(each) for each in (header[-1], *rules)], []
        for number, (old, new, _) in enumerate(steps, 1):
            try:
                if old is None:
                    texts.append(self._new_rule(new, number))
                else:
                    texts.append(xml.edited(self._rule_edits(old, new), stops[old.at], stops[old.at + 1]))
            except InputError as error:
                raise InputError(f"in the rule {new.attributes.get('id', number)}, {error}") from None
        return Edit(stops[0], stops[-1], "".join(texts))

    def _rule_edits(self, old: Entry, new: Entry) -> Iterator[Edit]:
        file, xml, rule = self._file, self._xml, self._file.rules[old.at]
        changed = {name for name, value in new.attributes.items() if value != old.attributes.get(name)}
        if "id" in changed:
            yield from (xml.with_attribute(rule, *each) for each in self._identity(str(new.attributes["id"])).items())
        if "description" in changed:
            yield xml.with_text(rule, ["description"], str(new.attributes["description"]))
        if new.conditions != old.conditions:
            entries = rule.all("inputEntry")
            before = [each.text("text") for each in entries]
            for entry, was, cell in zip(entries, before, self._cells(new.conditions or (), before), strict=True):
                yield from [xml.with_text(entry, ["text"], cell)] if cell != was else []
        results = zip(rule.all("outputEntry"), file.outputs, file.results(old), file.results(new), strict=True)
        for entry, output, previous, value in results:
            yield from [xml.with_text(entry, ["text"], self._result(output, value))] if value != previous else []
        remarks = rule.all("annotationEntry")
        for name, entry in zip(file.annotations, remarks, strict=False):
            yield from [xml.with_text(entry, ["text"], str(new.attributes[name]))] if name in changed else []
        if changed.intersection(lacking := file.annotations[len(remarks) :]):
            added = [self._entry("annotationEntry", str(new.attributes.get(name, ""))) for name in lacking]
            yield xml.with_content(rule, "".join(added), "annotationEntry")

    def _new_rule(self, new: Entry, number: int) -> str:
        file, xml, said = self._file, self._xml, new.attributes
        cells = self._cells(new.conditions or (), [feel.ANYTHING] * len(file.inputs))
        parts = (
            [xml.tagged(file.table, ["description"], escape(str(said["description"])))] if "description" in said else []
        )
        parts += [self._entry("inputEntry", cell) for cell in cells]
        parts += [self._entry("outputEntry", text) for text in map(self._result, file.outputs, file.results(new))]
        parts += [self._entry("annotationEntry", str(said.get(name, ""))) for name in file.annotations]
        last = file.table.children[-1]
        margin, inner = xml.margin(last), xml.margin(last.children[0] if last.children else last)
        identity = self._identity(str(said["id"])) if "id" in said else {"id": free_name(f"rule_{number}", self._ids)}
        attributes = "".join(f" {name}={quoteattr(value)}" for name, value in identity.items())
        return margin + xml.tagged(file.table, ["rule"], "".join(inner + each for each in parts) + margin, attributes)

    def _entry(self, tag: str, text: str) -> str:
        return self._xml.tagged(self._file.table, [tag, "text"], escape(text))

    def _identity(self, name: str) -> dict[str, str]:
        own = free_name(feel.xml_id(name), self._ids)
        return {"id": own} if own == name else {"id": own, "label": name}

    def _result(self, output: Element, value: Action) -> str:
        allowed = []
        with contextlib.suppress(InputError):  # they may be a range
            allowed = self._file.allowed_values(output)
        if allowed and value is not None and value not in allowed:
            raise InputError(f"{feel.format_literal(value)} is not among the table's outputValues. Add it there first.")
        return feel.format_literal(value, _kind(output))

    def _cells(self, conditions: Way, before: Sequence[str]) -> list[str]:
        """One for each input. Those that still say some of the conditions stay as they were spelled."""
        file, fit = self._file, self._changes.fit
        wanted, cells = set(fit(conditions)), [feel.ANYTHING] * len(before)
        said: dict[int, Way] = {}
        for place, column in enumerate(file.inputs):
            for cell in [before[place], *(["true", "not(true)"] if isinstance(column, feel.Truth) else [])]:
                if (way := fit(file.tests(place, cell))) and wanted.issuperset(way):
                    said[place], cells[place] = way, cell
                    break
        rest = wanted.difference(*said.values())
        for place in self._new_cells(rest):
            rest.update(said.get(place, ()))
        for place, cell in self._new_cells(rest).items():
            cells[place] = cell
        return [was if not was and cell == feel.ANYTHING else cell for was, cell in zip(before, cells, strict=True)]

    def _new_cells(self, conditions: Iterable[Condition]) -> dict[int, str]:
        """By the position of each input that they test."""
        places = {column: place for place, column in enumerate(self._file.inputs) if isinstance(column, str)}
        cells = feel.cells_for(canonical(conditions), list(places), lambda c: _kind(self._file.expressions[places[c]]))
        return {place: cell for place, cell in zip(places.values(), cells, strict=True) if cell != feel.ANYTHING}


def _are_apart(one: Way, other: Way) -> bool:
    """Whether some condition plainly keeps any row from meeting both."""
    pairs = [(way, condition) for way, against in ((one, other), (other, one)) for condition in against]
    return any(all(implies(way, each) for each in complement((condition,))) for way, condition in pairs)
