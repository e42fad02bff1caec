// Checks a DMN file against its schema, reads it with dmn-moddle, and decides rows with feelin.
// Each line of standard input is {xml, rows}, and gets a line of {faults, answers}.
// It runs with -e in the folder of those packages, so that they are found.
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { DmnModdle } from 'dmn-moddle';
import { evaluate, unaryTest } from 'feelin';
import { validateXML } from 'xmllint-wasm';

const [schema, ...imported] = ['DMN13', 'DMNDI13', 'DI', 'DC'].map((name) => ({
  fileName: `${name}.xsd`,
  contents: readFileSync(`node_modules/dmn-moddle/resources/dmn/xsd/${name}.xsd`, 'utf8'),
}));
const TIMES = ['date', 'time', 'date and time'];
const known = new Map();

// feelin parses a text anew each time, which is slow, and cells repeat.
function remembered(run, text, context) {
  const key = JSON.stringify([run.name, text, context]);
  if (!known.has(key)) known.set(key, run(text, context).value);
  return known.get(key);
}

function tableResult(table, context) {
  const cells = (table.input ?? []).map(({ inputExpression: { text } }) => {
    const named = Object.entries(context).filter(([name]) => text.includes(name));
    return remembered(evaluate, text, Object.fromEntries(named));
  });
  const passes = (entry, place) => remembered(unaryTest, entry.text, { '?': cells[place] }) === true;
  const fitting = (table.rule ?? []).filter((rule) => (rule.inputEntry ?? []).every(passes));
  const valueOf = (entry) => (entry ? remembered(evaluate, entry.text, {}) : null);
  const rules = fitting.map((rule) => rule.label ?? rule.id);
  if (table.hitPolicy === 'COLLECT' && table.aggregation === 'SUM') {
    const points = fitting.map((rule) => valueOf(rule.outputEntry[0]));
    return { rules, value: points.length ? points.reduce((sum, each) => sum + each) : null };
  }
  if (table.hitPolicy !== 'FIRST' && fitting.length > 1) throw new Error(`${table.hitPolicy}: ${rules} all fit`);
  const values = (fitting[0]?.outputEntry ?? table.output.map((each) => each.defaultOutputEntry)).map(valueOf);
  const named = table.output.map((output, place) => [output.name, values[place]]);
  return { rules, value: values.length === 1 ? values[0] : Object.fromEntries(named) };
}

// A decision sees only what it says that it requires.
function answer(definitions, row) {
  const values = {};
  const decisions = {};
  let rules;
  const byLink = Object.fromEntries(definitions.drgElement.map((each) => [`#${each.id}`, each.name]));
  for (const { name, label, variable } of definitions.drgElement.filter((each) => each.$type === 'dmn:InputData')) {
    const cell = row[label ?? name];
    if (cell === undefined) throw new Error(`no column ${label ?? name}`);
    const isTime = cell !== null && TIMES.includes(variable.typeRef);
    values[name] = isTime ? remembered(evaluate, `${variable.typeRef}("${cell}")`, {}) : cell;
  }
  for (const decision of definitions.drgElement.filter((each) => each.$type === 'dmn:Decision')) {
    const links = (decision.informationRequirement ?? []).map((each) => each.requiredInput ?? each.requiredDecision);
    const context = Object.fromEntries(links.map(({ href }) => [byLink[href], values[byLink[href]]]));
    const logic = decision.decisionLogic;
    const result = logic.text ? { value: remembered(evaluate, logic.text, context) } : tableResult(logic, context);
    rules ??= result.rules;
    values[decision.name] = decisions[decision.name] = result.value;
  }
  return { rules, decisions };
}

for await (const line of createInterface({ input: process.stdin })) {
  const { xml, rows } = JSON.parse(line);
  try {
    const { errors } = await validateXML({ xml, schema, preload: imported });
    const { rootElement, warnings } = await DmnModdle().fromXML(xml);
    const faults = [...errors, ...warnings].map((each) => each.message);
    console.log(JSON.stringify({ faults, answers: rows.map((row) => answer(rootElement, row)) }));
  } catch (error) {
    console.log(JSON.stringify({ faults: [String(error)], answers: [] }));
  }
}
