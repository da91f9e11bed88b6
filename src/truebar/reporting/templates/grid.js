// The list of cases, with a square for each trial.
const CELLS_AT_ONCE = 1500;
let shownRows = data.rows, drawnRows = 0, tabStop, lastSearch = {};

byId("cause").append(...data.causes.slice(0, 200).map((title, index) => make("option", { value: index }, title)));
byId("slice").append(...[...new Set(data.rows.flatMap((row) => row.slices ?? []))].sort().slice(0, 500)
  .map((name) => make("option", { value: name }, name)));

// The grid is one stop for Tab, and arrow keys move inside it.
function makeTabStop(cell) {
  if (tabStop) tabStop.tabIndex = -1;
  tabStop = cell;
  if (cell) cell.tabIndex = 0;
}

function drawRow(row) {
  const kinds = { critical: "critical", regression: "past incident" };
  const causes = [...new Set(Object.values(row.causes ?? {}))].map((index) => data.causes[index]);
  const before = row.traits?.includes("fell") && make("small", {}, `was ${row.before.join("/")}`);
  return make("li", {},
    make("div", { class: "name" }, make("a", { href: addressOf({ case: row.id }), tabindex: -1 }, nameOf(row).slice(0, 120)),
      (row.traits ?? []).filter((trait) => kinds[trait]).map((trait) => make("em", {}, kinds[trait])),
      make("small", {}, (row.slices ?? []).slice(0, 12).map((name) => make("span", {}, name.slice(0, 100))))),
    make("div", { class: "cells" }, drawCells(row, (trial) => addressOf({ case: row.id, trial }), () => ({ tabindex: -1 }))),
    make("div", { class: "score" }, `${passesOf(row)}/${row.marks.length}`, before),
    make("div", { class: "trouble" }, causes[0], causes[1] && make("small", {}, ` and ${causes.length - 1} more`)));
}

function drawMoreRows(most = CELLS_AT_ONCE) {
  for (let cells = 0; cells < most && drawnRows < shownRows.length; drawnRows++) {
    byId("grid").append(drawRow(shownRows[drawnRows]));
    cells += shownRows[drawnRows].marks.length + 4;
  }
  byId("more").hidden = drawnRows === shownRows.length;
  byId("more").textContent = `Show more (${shownRows.length - drawnRows} left)`;
}

// A case's own id finds that case alone.
async function rowsWith(wanted) {
  const named = data.rows.filter((row) => row.id.toLowerCase() === wanted);
  if (named.length) return named;
  if (lastSearch.wanted !== wanted) lastSearch = { wanted, found: source.search(wanted) };
  const found = new Set(await lastSearch.found);
  return data.rows.filter((row) => found.has(row.id) || [row.id, ...row.slices ?? []].some((text) => text.toLowerCase().includes(wanted)));
}

async function filteredRows({ show, cause, slice, find }) {
  const rows = find?.trim() ? await rowsWith(find.trim().toLowerCase()) : data.rows;
  return rows.filter((row) => (!show || row.traits?.includes(show)) && (!slice || row.slices?.includes(slice)) &&
    (!cause || Object.values(row.causes ?? {}).includes(Number(cause))));
}

function drawGrid(rows, now) {
  for (const name of FILTERS) if (byId(name).value !== (now[name] ?? "")) byId(name).value = now[name] ?? "";
  const said = [now.show && byId("show").selectedOptions[0]?.text, data.causes[now.cause], now.slice, now.find && `with “${now.find}”`];
  byId("cases-title").textContent = said.some(Boolean) ? `Only these cases: ${said.filter(Boolean).join("; ")}` : "Every case, every trial";
  const incidents = data.rows.filter((row) => row.traits?.includes("regression")).length;
  const all = `${data.rows.length - incidents} cases${incidents ? ` and ${incidents} past incident${incidents > 1 ? "s" : ""}` : ""}`;
  byId("shown").textContent = said.some(Boolean) ? `${rows.length} of ${all}` : all;
  shownRows = rows;
  drawnRows = 0;
  byId("grid").replaceChildren();
  drawMoreRows();
  makeTabStop(byId("grid").querySelector(".cell"));
}

byId("more").onclick = () => drawMoreRows();
addEventListener("beforeprint", () => drawMoreRows(10 * CELLS_AT_ONCE));
byId("grid").addEventListener("click", ({ target }) => target.matches(".cell") && makeTabStop(target));
byId("grid").addEventListener("keydown", (event) => {
  const move = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
  if (!move || event.altKey) return;
  event.preventDefault();
  const cellsOf = (row) => [...row.querySelectorAll(".cell")], row = event.target.closest("li");
  const cells = cellsOf([row.previousElementSibling, row, row.nextElementSibling][move[0] + 1] ?? row);
  makeTabStop(cells[Math.max(0, Math.min(cellsOf(row).indexOf(event.target) + move[1], cells.length - 1))]);
  tabStop.focus();
});
