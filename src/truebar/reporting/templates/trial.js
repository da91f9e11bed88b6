// One trial, alone or beside another.
const failuresOf = (row, cause) => Object.entries(row.causes ?? {}).filter(([, own]) => !cause || own === Number(cause)).map(([trial]) => Number(trial));
const trialOf = (row, now) => Number(now.trial) || failuresOf(row, now.cause)[0] || failuresOf(row)[0] || 1;

function neighbour(row, trial, now, direction) {
  const rows = shownRows.includes(row) ? shownRows : data.rows;
  for (let at = rows.indexOf(row); rows[at]; at += direction) {
    const beyond = failuresOf(rows[at], now.cause).filter((other) => rows[at] !== row || (other - trial) * direction > 0);
    if (beyond.length) return addressOf({ case: rows[at].id, trial: beyond.at(direction > 0 ? 0 : -1), beside: now.beside === "baseline" ? now.beside : "" });
  }
  return null;
}

// A model words things anew each time, so what it did comes first, and then what it said.
function firstDifference(one, other) {
  for (const kinds of [["call"], ["user", "agent"], ["change"]]) {
    const [left, right] = [one, other].map((steps) => steps.filter((step) => kinds.includes(step.kind)));
    for (let at = 0; at < Math.max(left.length, right.length); at++) {
      if (left[at]?.title === right[at]?.title && left[at]?.text === right[at]?.text) continue;
      const indexIn = (steps, own) => (own[at] ? steps.indexOf(own[at]) : steps.indexOf(own.at(-1) ?? steps.findLast((step) => step.kind === "user")) + 1);
      return [indexIn(one, left), indexIn(other, right)];
    }
  }
  return null;
}

function drawBeside(sides, wanted) {
  const cut = firstDifference(sides[0].steps, sides[1].steps);
  const halves = (part) => make("div", { class: "pair" }, sides.map((side, at) =>
    make("div", {}, make("h3", {}, side.title), drawSteps(part(side.steps, cut?.[at]), wanted))));
  if (!cut) return [make("p", { class: "parting" }, "The two did and said the same."), halves((steps) => steps)];
  return [halves((steps, at) => steps.slice(0, at)), make("p", { class: "parting", id: "parting" }, "The first difference"), halves((steps, at) => steps.slice(at))];
}

function drawSummary(steps, linkTo) {
  const found = steps.flatMap((step, index) => (step.marks ?? []).map(([level, message]) =>
    make("li", { class: `finding ${level}` }, make("b", {}, LEVELS[level]), " ", message, " ", make("a", { href: linkTo(index) }, "Go to the step"))));
  return found.length > 0 && make("ul", { class: "findings" }, found);
}

function drawTrialBar(row, trial, now) {
  const link = (text, href, properties) => href && make("a", { class: "button", href, ...properties }, text);
  const passing = row.marks.indexOf("p") + 1, here = { case: row.id, trial };
  const beside = (text, other) => link(text, addressOf({ ...here, beside: String(other) === now.beside ? "" : other }), { "aria-current": String(other) === now.beside && "true" });
  const incident = data.address && `${data.address}incident?${new URLSearchParams(here)}`;
  return make("nav", { class: "bar", "aria-label": "This trial" },
    link("← All cases", addressOf({}), { id: "back" }),
    link([make("kbd", {}, "P"), " Previous failure"], neighbour(row, trial, now, -1), { id: "previous" }),
    link([make("kbd", {}, "N"), " Next failure"], neighbour(row, trial, now, 1), { id: "next" }),
    passing > 0 && row.marks[trial - 1] !== "p" && beside("Beside a passing trial", passing),
    row.before && row.causes && beside("Beside the baseline", "baseline"),
    row.marks[trial - 1] !== "-" && link("Make it an incident", incident));
}

async function drawTrial(row, now) {
  const trial = trialOf(row, now), wanted = now.find?.trim().toLowerCase() ?? "", [kind, word] = MARKS[row.marks[trial - 1] ?? "-"];
  const view = await source.view(row, [trial, now.beside].filter(Boolean));
  const attempts = view.trials[trial] ?? [], other = view.trials[now.beside]?.at(-1), last = attempts.at(-1);
  const linkTo = (index) => addressOf({ case: row.id, trial, step: index + 1 });
  const cells = drawCells(row, (number) => addressOf({ case: row.id, trial: number, beside: now.beside }), (number) => ({ "aria-current": number === trial && "true" }));
  const lacking = kind === "missing" ? "This trial did not run." : "This transcript was left out to keep the page small. `truebar view` has them all.";
  const otherTitle = now.beside === "baseline" ? "The baseline" : `Trial ${now.beside}`;
  let story = make("p", {}, lacking);
  if (last && other) story = drawBeside([{ title: `Trial ${trial}: ${word}`, steps: last.steps }, { title: `${otherTitle}: ${other.status}`, steps: other.steps }], wanted);
  else if (last) story = make("div", { id: "story" }, drawSteps(last.steps, wanted, linkTo));
  const earlier = attempts.slice(0, -1).map((attempt, index) =>
    make("details", { open: attempt.status === "never" }, make("summary", {}, `Earlier attempt ${index + 1}: ${attempt.status}`), drawSteps(attempt.steps, wanted)));
  return [
    drawTrialBar(row, trial, now),
    make("header", {}, make("h1", { id: "trial-title", tabindex: -1 }, `${nameOf(row)} · Trial ${trial}: ${word}`), make("div", { class: "cells" }, cells)),
    last && drawSummary(last.steps, linkTo),
    now.beside && !other && make("p", { class: "left-out" }, `${otherTitle} has no transcript here.`),
    make("div", { class: other ? "reading wide" : "reading" },
      make("aside", { "aria-label": "The case", tabindex: 0 }, make("h2", {}, "What was expected"), drawFacts([...view.expected, ...view.about])),
      make("div", {}, earlier, story)),
  ].filter(Boolean);
}
