// The table, drawn from one state. Cells are set as text, never as markup.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const everyRow = data.cells.map((_, row) => row);
const headings = [...byId("table").querySelectorAll("th")];
const afterDrawing = [];  // functions of the rows that pass the filters

// The browser keeps the state with the page's place in its history, so Back and Reload find it as it was left.
const fresh = { version: data.version, filters: [], sort: "", visible: data.page };
let state = history.state?.version === data.version ? history.state : fresh;

function change(changes) {
  state = { ...state, visible: data.page, ...changes };
  history.replaceState(state, "");
  draw();
}

// Figures are compared as they are printed, so a filter never disagrees with what the reader sees.
function figure(row, column) {
  return parseFloat(data.cells[row][column].replaceAll(",", "").replace("∞", "Infinity"));
}

// `state.sort` is a column's position and a direction, such as "3 descending". Empty cells go last.
function sorted(rows) {
  if (!state.sort) return rows;
  const [column, direction] = state.sort.split(" ");
  const sign = direction === "ascending" ? 1 : -1;
  const text = (row) => data.cells[row][column];
  const { look, order } = data.columns[column];
  const rank = (row) => order.indexOf(text(row));
  const compare = look === "words"
    ? (one, other) => rank(one) - rank(other) || text(one).localeCompare(text(other), "en", { numeric: true })
    : (one, other) => figure(one, column) - figure(other, column) || 0;
  return [...rows.filter(text).sort((one, other) => sign * compare(one, other)), ...rows.filter((row) => !text(row))];
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

// A rule, as draw.html sets it.
function wording(conditions, outcome) {
  const ifs = conditions.flatMap((text, place) => [element("span", element("em", place ? "AND" : "IF"), ` ${text}`), " "]);
  return [...ifs, element("span", element("em", "THEN"), " ", element("b", outcome))];
}

function draw() {
  const found = everyRow.filter((row) => state.filters.every((filter) => passes(row, filter)));
  const shown = sorted(found).slice(0, state.visible);
  const body = element("tbody");
  for (const row of shown) {
    const line = body.insertRow();
    data.columns.forEach(({ label, look }, column) => {
      const cell = line.insertCell();
      const content = data.cells[row][column];
      cell.append(...(look === "rule" ? wording(...content) : [content]));
      cell.className = headings[column].className;
      cell.dataset.label = label;
      cell.normalize();  // so that the style sheet sees an empty cell as empty
    });
  }
  byId("table").querySelector("tbody").replaceWith(body);

  const [column, direction] = state.sort.split(" ");
  headings.forEach((heading, place) => { heading.ariaSort = String(place) === column ? direction : null; });
  byId("sort").value = state.sort;
  const passing = state.filters.length ? " that pass the filters" : "";
  byId("tally").textContent = found.length
    ? `Showing ${shown.length.toLocaleString("en")} of ${found.length.toLocaleString("en")}${passing}.`
    : "No rule on this page passes all the filters.";
  byId("more").hidden = shown.length === found.length;
  for (const follow of afterDrawing) follow(found);
}

function start() {
  byId("sort").add(new Option("the report's order", ""));
  data.columns.forEach(({ label, look }, column) => {
    if (look === "rule") return;
    const [first, second] = look === "figure" ? ["descending", "ascending"] : ["ascending", "descending"];
    for (const direction of [first, second]) byId("sort").add(new Option(`${label}, ${direction}`, `${column} ${direction}`));
    const button = element("button", label);
    button.onclick = () => change({ sort: `${column} ${state.sort === `${column} ${first}` ? second : first}` });
    headings[column].replaceChildren(button);
    headings[column].dataset.label = label;
  });
  byId("sort").onchange = () => change({ sort: byId("sort").value });
  byId("more").onclick = () => change({ visible: state.visible + 4 * data.page });
  byId("controls").hidden = false;
  draw();
}
