// Filters. Each has its `text`, and is on conditions (`side`), on a figure (`column`), on `words` or on some dots (`rows`).
function passes(row, filter) {
  if (filter.side) {
    const has = (id) => data.ids[filter.side][row].includes(id);
    return filter.all ? filter.ids.every(has) : filter.ids.some(has);
  }
  if (filter.rows) return filter.rows.includes(row);
  if (filter.words) return wordColumns.some((column) => data.cells[row][column].toLowerCase().includes(filter.words));
  const value = figure(row, filter.column);
  return filter.bound === "at least" ? value >= filter.limit : value <= filter.limit;
}

function addFilter(filter) {
  byId("refusal").textContent = "";
  change({ filters: [...state.filters.filter((other) => other.text !== filter.text), filter] });
}

// What is typed must be a whole condition or column. Only its case, quotes and spaces may differ.
function choiceNamed(side, typed) {
  const loosely = (text) => text.toLowerCase().replace(/["\s]/g, "");
  const names = Object.keys(data.choices[side]);
  return names.find((name) => name === typed) ?? names.find((name) => loosely(name) === loosely(typed));
}

for (const side of ["if", "then"]) {
  const box = byId(side).querySelector("input");
  box.onchange = () => byId(side).requestSubmit();
  byId(side).onsubmit = (event) => {
    event.preventDefault();
    if (!box.value.trim()) return;
    const name = choiceNamed(side, box.value);
    if (name === undefined) {
      byId("refusal").textContent =
        `No rule on this page has ${box.value} in its ${side.toUpperCase()}. Type a few letters, and pick from the list.`;
      return;
    }
    const [ids, all] = data.choices[side][name];
    box.value = "";
    addFilter({ text: `${side.toUpperCase()} has ${all ? "" : "any condition on "}${name}`, side, ids, all });
  };
}

const wordColumns = [...data.columns.keys()].filter((column) => data.columns[column].look === "words");
byId("words")?.addEventListener("submit", (event) => {
  event.preventDefault();
  const box = byId("words").querySelector("input");
  const words = box.value.trim();
  box.value = "";
  if (words) addFilter({ text: `Text has ${words}`, words: words.toLowerCase() });
});

const measure = byId("measure").elements;
data.columns.forEach(({ label, look }, column) => {
  if (look !== "figure") return;
  const unit = data.cells.some((cells) => cells[column].endsWith("%")) ? " (%)" : "";
  measure.column.add(new Option(label + unit, column));
});
byId("measure").onsubmit = (event) => {
  event.preventDefault();
  const filter = { column: Number(measure.column.value), bound: measure.bound.value, limit: measure.limit.valueAsNumber };
  measure.limit.value = "";
  addFilter({ text: `${measure.column.selectedOptions[0].text} ${filter.bound} ${filter.limit}`, ...filter });
};

afterDrawing.push(() => {
  const chips = state.filters.map((filter) => {
    const chip = element("button", filter.text);
    chip.title = "Remove this filter";
    chip.onclick = () => {
      change({ filters: state.filters.filter((other) => other !== filter) });
      byId("filters").querySelector("button")?.focus();
    };
    return chip;
  });
  byId("filters").replaceChildren(...chips);
});
