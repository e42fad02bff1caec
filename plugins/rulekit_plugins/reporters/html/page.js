"use strict";
// The table to sort and search. Cells are set as text, never as markup.
const { columns, rows } = JSON.parse(document.getElementById("data").textContent);
const search = document.getElementById("search");
const more = document.getElementById("more");
const PAGE = 25;
let visible = PAGE;

function draw() {
  const words = search.value.toLowerCase().split(/\s+/);
  const found = rows.filter((row) => words.every((word) => `${row[1]} ${row[2]}`.toLowerCase().includes(word)));
  const body = document.createElement("tbody");
  for (const row of found.slice(0, visible)) {
    const line = body.insertRow();
    for (const cell of row) {
      const digits = Number.isInteger(cell) ? {} : { maximumSignificantDigits: 3 };
      line.insertCell().textContent = typeof cell === "number" ? cell.toLocaleString("en", digits) : cell;
    }
  }
  document.querySelector("#table tbody").replaceWith(body);
  document.getElementById("found").textContent = `${Math.min(visible, found.length)} shown of ${found.length.toLocaleString("en")}`;
  more.hidden = visible >= found.length;
}

function sortBy(index, header) {
  const isText = rows.some((row) => typeof row[index] === "string" && !row[index].endsWith("Infinity"));
  const current = header.getAttribute("aria-sort");
  const ascending = current ? current === "descending" : index <= 2;
  for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  rows.sort((one, other) => {
    const [a, b] = [one[index], other[index]];
    if (a === null || b === null) return (a === null) - (b === null);
    return (ascending ? 1 : -1) * (isText ? String(a).localeCompare(b) : a - b || 0);
  });
  draw();
}

const headers = document.querySelector("#table thead").insertRow();
columns.forEach((name, index) => {
  const header = headers.appendChild(document.createElement("th"));
  const button = header.appendChild(document.createElement("button"));
  button.textContent = name;
  button.onclick = () => sortBy(index, header);
});
search.oninput = () => { visible = PAGE; draw(); };
more.onclick = () => { visible += 8 * PAGE; draw(); };
draw();
