// Pointing at a run, in the table or in the plot, marks it in both.
const parts = [...document.querySelectorAll("[data-run]")];
const mark = (name) => parts.forEach((part) => part.classList.toggle("pointed", part.dataset.run === name));
for (const part of parts) {
  part.addEventListener("pointerenter", () => mark(part.dataset.run));
  part.addEventListener("pointerleave", () => mark(null));
}
