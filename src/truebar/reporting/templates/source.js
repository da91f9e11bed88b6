// Where trials come from: the page itself, or the workbench.
const data = JSON.parse(byId("data").textContent);

function withTexts(value) {
  if (typeof value === "number") return data.texts[value];
  if (Array.isArray(value)) return value.map(withTexts);
  if (typeof value !== "object") return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withTexts(item)]));
}

const inThePage = {
  view: async (row) => withTexts(data.views[data.rows.indexOf(row)]),
  async search(wanted) {
    const holds = data.texts.map((text) => text.toLowerCase().includes(wanted));
    const inStep = (step) => [step.title, step.text, step.result, ...(step.marks ?? []).map((mark) => mark[1])].some((text) => holds[text]);
    const inTrial = ([name, attempts]) => name !== "baseline" && attempts.some((attempt) => attempt.steps.some(inStep));
    const inView = (view) => view.about.some(([, text]) => holds[text]) || Object.entries(view.trials).some(inTrial);
    return data.rows.filter((_, index) => inView(data.views[index])).map((row) => row.id);
  },
};

async function asked(path, query) {
  const reply = await fetch(`${data.address}${path}?${new URLSearchParams(query)}`);
  if (!reply.ok) throw new Error((await reply.json()).error);
  return reply.json();
}

const inTheWorkbench = {
  view: (row, trials) => asked("case", [["id", row.id], ...trials.map((trial) => ["trial", trial])]),
  search: (wanted) => asked("search", { for: wanted }),
};
const source = data.views ? inThePage : inTheWorkbench;

// The address holds all that is on show: the filters, the case, the trial, the step, and what stands beside it.
const FILTERS = ["show", "cause", "slice", "find"];
const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function addressOf(parts) {
  const now = place(), kept = Object.fromEntries(FILTERS.map((name) => [name, now[name]]));
  return `#${new URLSearchParams(Object.entries({ ...kept, ...parts }).filter(([, value]) => value != null && value !== ""))}`;
}

const MARKS = { p: ["passed", "passed"], f: ["failed", "failed"], n: ["never", "never-ship"], e: ["errored", "errored"], "-": ["missing", "not run"] };
const nameOf = (row) => row.name ?? row.id;
const passesOf = (row) => row.marks.split("p").length - 1;

function drawCells(row, linkTo, properties) {
  return [...row.marks].map((letter, index) => make("a", {
    class: `cell ${MARKS[letter][0]}`, href: linkTo(index + 1), "aria-label": `Trial ${index + 1}: ${MARKS[letter][1]}`, ...properties(index + 1),
  }));
}
