"use strict";
const byId = (id) => document.getElementById(id);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const CHOICES = [
  { key: "p", text: "Pass", kind: "good", passed: true, never_ship: false },
  { key: "f", text: "Fail", kind: "warning", passed: false, never_ship: false },
  { key: "n", text: "Never ship", kind: "bad", passed: false, never_ship: true },
];
let items = [], at = 0, row = 0, busy = false, finished = false;

async function ask(path, body) {
  const reply = await fetch(path + location.search, body && { method: "POST", body: JSON.stringify(body) });
  const data = await reply.json();
  if (!reply.ok) throw new Error(data.error);
  return data;
}

function list(events) {
  byId("events").replaceChildren(...events.flatMap(([label, text]) =>
    [make("dt", { textContent: label }), make("dd", { textContent: text, className: `is-${label}` })]));
}

const openRow = (item) => item.questions.findIndex(([criterion]) => !Object.hasOwn(item.marks, criterion));

function show() {
  const item = items[at], done = items.filter((one) => openRow(one) < 0).length;
  byId("title").textContent = `Output ${at + 1} of ${items.length}`;
  Object.assign(byId("progress"), { max: items.length, value: done });
  list(item.events);
  item.images.forEach((url, index) => {
    const place = make("dd");
    place.append(url.startsWith("data:") ? make("img", { src: url, alt: `Image ${index + 1}` }) : url);
    byId("events").append(make("dt", { textContent: `image ${index + 1}` }), place);
  });
  byId("criteria").replaceChildren(...item.questions.map(([criterion, question], index) => {
    const box = make("div", { className: `question criterion${index === row ? " current" : ""}` });
    box.append(make("p", { textContent: question }), ...CHOICES.map((choice) => {
      const mark = item.marks[criterion], button = make("button", { className: choice.kind, onclick: () => choose(index, choice) });
      button.setAttribute("aria-pressed", mark?.passed === choice.passed && mark.never_ship === choice.never_ship);
      button.append(make("kbd", { textContent: choice.key.toUpperCase() }), ` ${choice.text}`);
      return button;
    }));
    return box;
  }));
  if (done === items.length) {
    byId("status").textContent = "All labelled and saved. Press Enter to finish, or go back to change one.";
    byId("finish").focus();
  }
}

function go(index) {
  at = Math.max(0, Math.min(index, items.length - 1));
  row = Math.max(openRow(items[at]), 0);
  show();
}

// Keys wait for the save, so that none can land on an output that the rater has not seen.
async function saving(work) {
  if (busy) return;
  busy = true;
  try {
    await work();
  } catch (error) {
    byId("status").textContent = `Not saved: ${error.message}. Is \`truebar label\` still running?`;
  }
  busy = false;
}

const choose = (index, { passed, never_ship }) => saving(async () => {
  const item = items[at], criterion = item.questions[index][0];
  const mark = { item: at + 1, criterion, passed, never_ship, note: byId("note").value };
  await ask("/mark", mark);
  item.marks[criterion] = mark;
  byId("note").value = "";
  byId("status").textContent = "Saved.";
  const open = items.flatMap((one, index) => (openRow(one) >= 0 ? [index] : []));
  go(open.find((index) => index >= at) ?? open[0] ?? at);
});

byId("back").onclick = () => go(at - 1);
byId("forward").onclick = () => go(at + 1);
byId("finish").onclick = () => saving(async () => {
  list(await ask("/finish", {}));
  finished = byId("work").hidden = true;
  byId("title").textContent = "Saved. You can close this page.";
});

document.addEventListener("keydown", (event) => {
  if (event.target.id === "note") return ["Enter", "Escape"].includes(event.key) && event.target.blur();
  if (finished || busy || event.repeat || event.ctrlKey || event.metaKey || event.altKey || !items.length) return;
  const choice = CHOICES.find(({ key }) => key === event.key.toLowerCase());
  const rows = items[at].questions.length, step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (choice) choose(row, choice);
  else if (event.key === "ArrowLeft" || event.key === "ArrowRight") go(at + (event.key === "ArrowLeft" ? -1 : 1));
  else if (step) { row = (row + rows + step) % rows; show(); }
  else if (event.key.toLowerCase() === "c") byId("note").focus();
  else return;
  event.preventDefault();
});

saving(async () => {
  const work = await ask("/work");
  items = work.items;
  byId("who").textContent = `${work.rater} · sample ${work.sample}`;
  go(Math.max(items.findIndex((item) => openRow(item) >= 0), 0));
});
