// A verdict never moves on to another output by itself, so none can land on one that the rater has not seen.
const work = JSON.parse(byId("data").textContent), outputs = work.outputs;
const CHOICES = [
  { key: "p", text: "Pass", tone: "good", passed: true, never_ship: false, withdrawn: false },
  { key: "f", text: "Fail", tone: "warning", passed: false, never_ship: false, withdrawn: false },
  { key: "n", text: "Never ship", tone: "bad", passed: false, never_ship: true, withdrawn: false },
  { key: "s", text: "Skip", tone: "neutral", passed: false, never_ship: false, withdrawn: true },
];
const HELD_OUT = "This case has been held out since the sample was drawn, so it is not shown. Skip this output.";
const SKIP = CHOICES.at(-1), WORD_MS = 600, PAUSE_MS = 2500;
const outbox = new Outbox(outputs.flatMap((output) => output.ratings), work.rubric, () => update());
// `at` is the output's number, from 1, and `row` the question that a key answers.
let at = 1, row = 0, timer = 0, isFinishing = false, isLeaving = false;
// Keys that may yet prove to be the start of a word, such as the n of "not polite", with the verdicts that they gave.
let held = null;

const slotsOf = (item) => outputs[item - 1].questions.map(([criterion]) => slotOf({ item, criterion }));
const ratingAt = (slot) => held?.ratings.get(slot) ?? outbox.latest(slot);
const givenOn = (item) => slotsOf(item).map(ratingAt).filter(Boolean);
const choiceOf = (rating) => CHOICES.find((choice) => isSame({ ...choice, note: rating?.note }, rating));
const commentOn = (item) => outbox.drafts.get(item) ?? [...new Set(givenOn(item).map((one) => one.note))].filter(Boolean).join("\n");
const isWaiting = () => Boolean(held?.ratings.size) || !outbox.isEmpty;

function rate(index, { passed, never_ship, withdrawn }) {
  const note = ratingAt(slotsOf(at)[index])?.note ?? commentOn(at);
  return { item: at, criterion: outputs[at - 1].questions[index][0], passed, never_ship, withdrawn, note };
}

// Hands the held verdicts and the comment to the outbox. A comment goes with every verdict on its output.
function commit(...more) {
  clearTimeout(timer);
  const ratings = new Map([...givenOn(at), ...more].map((rating) => [slotOf(rating), rating]));
  const note = outbox.drafts.get(at)?.trim();
  held = null;
  if (ratings.size || !note) outbox.drafts.delete(at);
  outbox.add([...ratings.values()].map((rating) => (note === undefined ? rating : { ...rating, note })));
}

function commitAfter(milliseconds) {
  clearTimeout(timer);
  timer = setTimeout(commit, milliseconds);
  outbox.changed();
}

function pick(index) {
  row = index;
  update();
  byId("criteria").children[row]?.scrollIntoView({ block: "nearest" });
}

function drawCriterion([criterion, question], index) {
  const choose = (choice) => (event) => {
    if (event.detail > 1) return;  // by the second click of two, another question may be under the pointer
    commit(rate(index, choice));
    pick(index + 1);
    if (event.detail) byId("evidence").focus({ preventScroll: true });
  };
  return make("div", { class: "criterion", role: "group", "aria-label": criterion },
    make("button", { class: "asking", onclick: (event) => event.detail < 2 && pick(index) },
      make("span", { class: "wording" }, make("kbd", {}, String(index + 1)), " ", question), make("span", { class: "state" })),
    make("p", { class: "choices" }, CHOICES.map((choice) => make("button", { class: choice.tone, onclick: choose(choice) },
      make("kbd", { "aria-hidden": "true" }, choice.key.toUpperCase()), make("span", {}, choice.text)))));
}

function updateCriterion(slot, index) {
  const box = byId("criteria").children[index], rating = ratingAt(slot), chosen = choiceOf(rating);
  const isSaved = Boolean(rating) && rating === outbox.saved.get(slot);
  box.classList.toggle("current", index === row);
  box.classList.toggle("saved", isSaved);
  box.querySelector(".state").textContent = chosen ? `${chosen === SKIP ? "Skipped" : chosen.text}: ${isSaved ? "saved" : "not saved yet"}` : "";
  const buttons = [...box.querySelectorAll(".choices button")];
  buttons.forEach((button, place) => button.setAttribute("aria-pressed", CHOICES[place] === chosen));
  buttons.at(-1).lastChild.textContent = chosen && chosen !== SKIP ? "Withdraw" : SKIP.text;
}

function savingText(done) {
  const [lone] = [...outbox.drafts.keys()].filter((item) => !givenOn(item).length);
  if (outbox.trouble) return "Not saved";
  if (isWaiting() || (outbox.drafts.size && !lone)) return "Saving…";
  if (lone) return `The comment on output ${lone} needs a verdict to be saved`;
  return done === outputs.length ? "All labelled and saved" : `${done} of ${outputs.length} saved`;
}

// Only when it differs, or a screen reader would say it again.
function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function update() {
  const done = outputs.filter((_, index) => slotsOf(index + 1).every((slot) => outbox.saved.has(slot))).length;
  slotsOf(at).forEach(updateCriterion);
  Object.assign(byId("progress"), { max: outputs.length, value: done });
  say("saving", savingText(done));
  const waiting = outbox.unsaved.size === 1 ? "1 verdict is" : `${outbox.unsaved.size || "Some"} verdicts are`;
  byId("trouble").hidden = !outbox.trouble;
  say("trouble-text", outbox.trouble && `${waiting} not saved. ${outbox.trouble} Keep this page open: it goes on trying.`);
  if (outbox.trouble) isFinishing = false;
  if (isFinishing && !isWaiting()) {
    isFinishing = false;
    location.assign(work.summary);
  }
}

function openOutput(item) {
  [at, isFinishing] = [item, false];
  const { steps, questions } = outputs[at - 1];
  history.replaceState(null, "", `#${at}`);
  say("counter", `Output ${at} of ${outputs.length}`);
  byId("evidence").replaceChildren(steps.length ? drawSteps(steps) : make("p", { class: "card" }, HELD_OUT));
  byId("criteria").replaceChildren(...questions.map(drawCriterion));
  byId("comment").value = commentOn(at);
  byId("back").disabled = at === 1;
  byId("next").replaceChildren(at < outputs.length ? "Next " : "Finish… ", make("kbd", { "aria-hidden": "true" }, "Enter"));
  byId("show-policy").hidden = !steps.some((step) => step.kind === "background");
  byId("to-answer").hidden = steps.length < 8;
  byId("unfold").hidden = !byId("evidence").querySelector("details");
  say("unfold", "Unfold all");
  pick(Math.max(slotsOf(at).findIndex((slot) => !ratingAt(slot)), 0));
  byId("evidence").focus({ preventScroll: true });
  scrollTo(0, 0);
}

function go(item) {
  commit();
  if (item >= 1 && item <= outputs.length) openOutput(item);
}

// The summary ends nothing. It opens once all is saved.
function finish() {
  isFinishing = true;
  commit();
}

const next = () => (at < outputs.length ? go(at + 1) : finish());

function holdKey(key) {
  const choice = CHOICES.find((one) => one.key === key.toLowerCase()), count = slotsOf(at).length;
  if (!choice && !(key >= "1" && key <= "9" && Number(key) <= count)) return false;
  held ??= { keys: "", row, ratings: new Map() };
  held.keys += key;
  if (choice && row < count) held.ratings.set(slotsOf(at)[row], rate(row, choice));
  pick(choice ? Math.min(row + 1, count) : Number(key) - 1);
  commitAfter(WORD_MS);
  return true;
}

// The keys that were held were its first letters, and no verdicts.
function startComment() {
  const box = byId("comment"), start = held?.keys ?? "";
  [row, held] = [held?.row ?? row, null];
  box.value += (/\S$/.test(box.value) ? " " : "") + start;
  box.focus({ preventScroll: true });
  box.setSelectionRange(box.value.length, box.value.length);
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || byId("policy").open) return;
  if (target.matches("input, textarea")) {
    if (target.id !== "comment" || event.shiftKey || !["Enter", "Escape"].includes(key)) return;
    byId("evidence").focus({ preventScroll: true });
  } else if (key === "ArrowLeft" || key === "ArrowRight") go(at + (key === "ArrowLeft" ? -1 : 1));
  else if (key === "Enter" && !target.matches("a, button, summary")) event.repeat || next();
  else if ([...key].length > 1 || key === " ") return;
  else if (!event.repeat && !holdKey(key)) return startComment();
  event.preventDefault();
});

byId("comment").oninput = (event) => {
  outbox.drafts.set(at, event.target.value.toWellFormed());
  commitAfter(PAUSE_MS);
};
byId("comment").onblur = () => commit();
byId("back").onclick = () => go(at - 1);
byId("next").onclick = next;
byId("to-summary").onclick = finish;
byId("skip").onclick = (event) => {
  if (event.detail > 1) return;
  commit(...slotsOf(at).flatMap((slot, index) => (ratingAt(slot) ? [] : [rate(index, SKIP)])));
  next();
};
byId("unfold").onclick = (event) => {
  const isOpening = event.target.textContent === "Unfold all";
  byId("evidence").querySelectorAll("details").forEach((part) => (part.open = isOpening));
  say("unfold", isOpening ? "Fold all" : "Unfold all");
};
byId("to-answer").onclick = () => {
  const answer = byId("evidence").querySelector(".step.agent:has(small)") ?? byId("evidence").querySelector(".step:last-child");
  answer.scrollIntoView();
  byId("evidence").focus({ preventScroll: true });
};
byId("show-policy").onclick = () => {
  byId("policy-steps").replaceChildren(drawSteps(outputs[at - 1].steps.filter((step) => step.kind === "background")));
  byId("policy").querySelectorAll("details").forEach((part) => (part.open = true));
  byId("policy").showModal();
};
byId("policy").onclose = () => byId("evidence").focus({ preventScroll: true });
byId("moving").onsubmit = (event) => {
  event.preventDefault();
  commit();
  isLeaving = true;
  location.assign(outbox.addressAt(byId("new-address").value));
};
addEventListener("beforeunload", (event) => {
  commit();
  if (!isLeaving && (isWaiting() || outbox.drafts.size)) event.preventDefault();
});
addEventListener("hashchange", () => go(Math.trunc(location.hash.slice(1))));

const named = Math.trunc(location.hash.slice(1));
const firstLeft = outputs.findIndex((_, index) => !slotsOf(index + 1).every(ratingAt)) + 1;
history.scrollRestoration = "manual";
// A comment that was being typed when the page was left joins its verdicts.
for (at of [...outbox.drafts.keys()]) {
  openOutput(at);
  commit();
}
openOutput(outputs[named - 1] ? named : firstLeft || 1);
commit();
