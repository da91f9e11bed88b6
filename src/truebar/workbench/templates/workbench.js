"use strict";
// A button with data-confirm asks first, and a form is sent only once.
document.addEventListener("submit", (event) => {
  const form = event.target, question = event.submitter?.dataset.confirm;
  if (form.dataset.isSent || (question && !confirm(question))) return event.preventDefault();
  if (form.method === "post" && !event.defaultPrevented) form.dataset.isSent = "yes";
});
addEventListener("pageshow", () => document.querySelectorAll("form").forEach((form) => delete form.dataset.isSent));

// While a run is going, the part that shows it is fetched again.
async function follow() {
  const shown = document.getElementById("live");
  if (!shown || !("isGoing" in shown.dataset)) return;
  await new Promise((resolve) => setTimeout(resolve, 1500));
  const text = await fetch(location.href).then((reply) => reply.text(), () => "");
  if (!text) return;
  const fresh = new DOMParser().parseFromString(text.replace(/<style>.*?<\/style>/s, ""), "text/html").getElementById("live");
  if (!fresh && "reloads" in shown.dataset) return location.reload();
  if (fresh && !shown.querySelector(":checked")) shown.replaceWith(fresh);
  follow();
}
follow();
