"use strict";
const byId = (id) => document.getElementById(id);
const LONG_TEXT = 360, LONG_LINES = 6;
const LEVELS = { never: "Never ship", failed: "Wrong", errored: "Error" };

// Every text goes in as a node of text, so none can be markup.
function make(tag, properties, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

function highlighted(text, wanted) {
  if (!wanted) return [text];
  const parts = text.split(new RegExp(`(${wanted.replace(/[.*+?^${}()|[\]\\]/g, "\\$&")})`, "i"));
  return parts.map((part, index) => (index % 2 ? make("mark", {}, part) : part));
}

// A long text shows its start, and opens by itself if it holds what is being searched for.
function folding(text, kind, wanted, isOpen) {
  const lines = text.split("\n"), whole = make("div", { class: kind }, highlighted(text, wanted));
  if (text.length <= LONG_TEXT && lines.length <= LONG_LINES) return whole;
  const start = make("span", { class: "start" }, text.slice(0, 240).replace(/\s+/g, " "));
  const size = lines.length > 1 ? `${lines.length} lines` : `${text.length} characters`;
  const open = isOpen || Boolean(wanted && text.toLowerCase().includes(wanted));
  return make("details", { open }, make("summary", {}, make("span", { class: "size" }, size), start), whole);
}

function drawStep(step, wanted, link) {
  const marks = step.marks ?? [], isSpeech = step.kind === "user" || step.kind === "agent";
  const kinds = ["step", step.kind, step.is_error && "has-error", marks.length && `marked ${marks[0][0]}`];
  const title = make(link ? "a" : "span", { class: "who", href: link }, highlighted(step.title, wanted));
  const text = step.text && (isSpeech ? make("div", { class: "text" }, highlighted(step.text, wanted))
    : folding(step.text, "text", wanted, marks.length > 0));
  const result = step.result && make("div", { class: "result" },
    make("span", { class: "label" }, step.is_error ? "Error" : "Result"), folding(step.result, "text", wanted, false));
  const images = (step.images ?? []).map((url, index) =>
    (url.startsWith("data:") ? make("img", { src: url, alt: `Image ${index + 1}` }) : make("div", { class: "text" }, url)));
  return make("li", { class: kinds.filter(Boolean).join(" ") },
    make("div", { class: "head" }, title, step.notes && make("small", {}, step.notes)), text, result, images,
    marks.map(([level, message]) => make("p", { class: `finding ${level}` }, make("b", {}, LEVELS[level]), " ", message)));
}

// `wanted` is in lower case. `linkTo` gives the address of the step at an index.
function drawSteps(steps, wanted = "", linkTo = () => null) {
  return make("ol", { class: "steps" }, steps.map((step, index) => drawStep(step, wanted, linkTo(index))));
}

const drawFacts = (pairs) =>
  make("dl", { class: "facts" }, pairs.flatMap(([label, text]) => [make("dt", {}, label), make("dd", {}, text)]));
