// Showing what the address names.
let drawnFilters = null, overviewScroll = 0, turn = 0;
history.scrollRestoration = "manual";

function showOverview(now) {
  const wasAway = byId("overview").hidden;
  byId("overview").hidden = false;
  byId("trial").hidden = true;
  if (wasAway && (overviewScroll || !now.at)) {
    tabStop?.focus({ preventScroll: true });
    scrollTo(0, overviewScroll);
  } else if (now.at) byId(now.at)?.scrollIntoView();
}

function showTrial(parts, now) {
  if (!byId("overview").hidden) overviewScroll = scrollY;
  byId("overview").hidden = true;
  byId("trial").hidden = false;
  byId("trial").replaceChildren(...parts);
  byId("trial-title").focus({ preventScroll: true });
  scrollTo(0, 0);
  const step = byId("story")?.firstChild.children[now.step - 1];
  step?.classList.add("current");
  (step ?? byId("parting") ?? byId("trial").querySelector("mark"))?.scrollIntoView({ block: "center" });
}

async function show() {
  const now = place(), own = ++turn, filters = JSON.stringify(FILTERS.map((name) => now[name]));
  try {
    if (filters !== drawnFilters) {
      const rows = await filteredRows(now);
      if (own !== turn) return;
      drawGrid(rows, now);
      drawnFilters = filters;
    }
    const row = data.rows.find((one) => one.id === now.case), parts = row && await drawTrial(row, now);
    if (own === turn) (row ? showTrial(parts, now) : showOverview(now));
  } catch (error) {
    lastSearch = {};
    showTrial([make("h1", { id: "trial-title", tabindex: -1 }, "This could not be read"), make("p", { role: "alert" }, `${error.message}. Is the workbench still running?`)], now);
  }
}

let typing;
for (const name of FILTERS) {
  byId(name).addEventListener("input", () => {
    history.replaceState(null, "", addressOf({ [name]: byId(name).value }));
    clearTimeout(typing);
    typing = setTimeout(show, name === "find" && !data.views ? 250 : 0);
  });
}

document.addEventListener("keydown", (event) => {
  if (byId("trial").hidden || event.ctrlKey || event.metaKey || event.altKey) return;
  byId({ n: "next", p: "previous", escape: "back" }[event.key.toLowerCase()])?.click();
});
// A link to the place that is already in the address changes nothing by itself.
document.addEventListener("click", ({ target }) => target.closest("a")?.href === location.href && show());
addEventListener("hashchange", show);
show();
