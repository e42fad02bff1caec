// Naming the dots, by pointer and by keyboard. Those of rules that the filters drop fade, and are passed over.
const REACH = 12;  // pixels from a dot within which pointing finds it
const OVERLAP = 3;  // dots that are this near hide one another
const plot = byId("plot").querySelector("svg");
const hint = byId("readout").textContent;
const dots = [...byId("dots").children].map((circle, place) => ({
  circle, row: data.dots[place], x: parseFloat(circle.getAttribute("cx")), y: parseFloat(circle.getAttribute("cy")),
})).reverse();
let live = dots;
let current;

// The dots within so many pixels of a place, nearest first.
function dotsNear(x, y, pixels) {
  const { clientWidth, clientHeight } = plot;
  const distance = (dot) => Math.hypot((dot.x - x) * clientWidth, (dot.y - y) * clientHeight) / 100;
  return live.filter((dot) => distance(dot) <= pixels).sort((one, other) => distance(one) - distance(other));
}

function nameDot(dot) {
  current = dot;
  byId("ring").setAttribute("visibility", dot ? "visible" : "hidden");
  if (!dot) return byId("readout").replaceChildren(hint);
  byId("ring").setAttribute("cx", `${dot.x}%`);
  byId("ring").setAttribute("cy", `${dot.y}%`);
  const [number, [conditions, outcome]] = data.cells[dot.row];
  const rule = element("b", `${number ? `Rule ${number}` : "Candidate"}: IF ${conditions.join(" AND ")} THEN ${outcome}`);
  const figures = data.columns.flatMap(({ label, look }, column) =>
    look === "figure" && data.cells[dot.row][column] ? [`${label}: ${data.cells[dot.row][column]}`] : []);
  const hidden = dotsNear(dot.x, dot.y, OVERLAP).length - 1;
  if (hidden) figures.push(`${hidden} more at this spot: click or press Enter to list them`);
  byId("readout").replaceChildren(rule, figures.join(" · "));
}

function dotUnder(event) {
  const tag = event.target.closest(".tag");
  if (tag && event.target.matches("text")) return live.find((dot) => dot.row === Number(tag.dataset.row));
  const box = plot.getBoundingClientRect();
  return dotsNear(100 * (event.clientX - box.x) / box.width, 100 * (event.clientY - box.y) / box.height, REACH)[0];
}

function listInTable(dot) {
  const rows = dotsNear(dot.x, dot.y, OVERLAP).map((each) => each.row);
  addFilter({ text: "At the chosen spot of the plot", rows });
}

plot.onpointermove = (event) => nameDot(dotUnder(event) ?? current);
plot.onclick = (event) => {
  const dot = dotUnder(event);
  if (!dot) return;
  nameDot(dot);
  if (event.pointerType !== "touch") listInTable(dot);  // a tap is the only way to point
};
plot.onfocus = () => nameDot(current ?? live[0]);
plot.onkeydown = (event) => {
  const move = { ArrowRight: ["x", 1], ArrowLeft: ["x", -1], ArrowDown: ["y", 1], ArrowUp: ["y", -1] }[event.key];
  if (event.key === "Enter" && current) listInTable(current);
  if (!move || !live.length) return;
  event.preventDefault();
  const [axis, step] = move;
  const inOrder = [...live].sort((one, other) => one[axis] - other[axis]);
  nameDot(inOrder.at((inOrder.indexOf(current) + step) % inOrder.length));
};

afterDrawing.push((found) => {
  const kept = new Set(found);
  live = dots.filter((dot) => kept.has(dot.row));
  for (const dot of dots) dot.circle.classList.toggle("faded", !kept.has(dot.row));
  for (const tag of plot.querySelectorAll(".tag")) tag.classList.toggle("faded", !kept.has(Number(tag.dataset.row)));
  nameDot(live.includes(current) ? current : undefined);
});
plot.tabIndex = 0;
byId("readout").hidden = false;
