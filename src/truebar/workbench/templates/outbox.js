// A rating stays in the outbox until the server says that it is on disk.
const SLOW_MS = 2500, RETRY_MS = 1000;
const slotOf = (rating) => `${rating.item} ${rating.criterion}`;
const isSame = (one, other) => ["passed", "never_ship", "note", "withdrawn"].every((name) => one[name] === other?.[name]);

class Outbox {
  // `drafts` are comments, by output, that no rating carries yet.
  constructor(saved, rubric, onChange) {
    Object.assign(this, { rubric, onChange, trouble: "", isSending: false });
    this.saved = new Map(saved.map((rating) => [slotOf(rating), rating]));
    this.key = location.pathname + location.search;
    const carried = new URLSearchParams(location.hash.slice(1)).get("unsaved");
    const kept = JSON.parse(carried ?? sessionStorage.getItem(this.key)) ?? { rubric, ratings: [], drafts: [] };
    // Verdicts on other questions are saved as that, and are not shown as answers to these.
    this.outdated = [...kept.outdated ?? [], ...(kept.rubric !== rubric && kept.ratings.length ? [kept] : [])];
    this.unsaved = new Map((kept.rubric === rubric ? kept.ratings : []).map((rating) => [slotOf(rating), rating]));
    this.drafts = new Map(kept.drafts);
  }

  get isEmpty() {
    return !this.unsaved.size && !this.outdated.length;
  }

  get packed() {
    const outdated = this.outdated.map(({ rubric, ratings }) => ({ rubric, ratings }));
    return JSON.stringify({ rubric: this.rubric, ratings: [...this.unsaved.values()], drafts: [...this.drafts], outdated });
  }

  latest(slot) {
    return this.unsaved.get(slot) ?? this.saved.get(slot);
  }

  add(ratings) {
    for (const rating of ratings) if (!isSame(rating, this.latest(slotOf(rating)))) this.unsaved.set(slotOf(rating), rating);
    this.changed();
    this.send();
  }

  changed() {
    sessionStorage.setItem(this.key, this.packed);
    this.onChange();
  }

  // One request at a time, and none is given up, so that an old verdict cannot land after a newer one.
  async send() {
    if (this.isSending) return;
    this.isSending = true;
    while (!this.isEmpty) {
      const batch = this.outdated[0] ?? { rubric: this.rubric, ratings: [...this.unsaved.values()] };
      const slow = setTimeout(() => this.report(this.trouble || "Truebar is not answering."), SLOW_MS);
      const trouble = await this.post(batch);
      clearTimeout(slow);
      if (!trouble) this.markSaved(batch);
      this.report(trouble);
      if (trouble) await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
    this.isSending = false;
  }

  markSaved(batch) {
    if (batch === this.outdated[0]) return void this.outdated.shift();
    for (const rating of batch.ratings) {
      this.saved.set(slotOf(rating), rating);
      if (this.unsaved.get(slotOf(rating)) === rating) this.unsaved.delete(slotOf(rating));
    }
  }

  report(trouble) {
    this.trouble = trouble;
    this.changed();
  }

  // Gives what went wrong, or nothing.
  async post({ rubric, ratings }) {
    try {
      const reply = await fetch(this.key, { method: "POST", body: new URLSearchParams({ rubric, ratings: JSON.stringify(ratings) }) });
      const answer = await reply.json();
      return answer.saved === ratings.length ? "" : answer.error ?? "Truebar gave an answer that this page does not know.";
    } catch {
      return "Truebar cannot be reached. It may have been stopped.";
    }
  }

  // A workbench that was started again has another address, and cannot read what this tab has kept.
  addressAt(elsewhere) {
    const there = new URL(elsewhere.trim()), path = this.key.split("/").slice(2).join("/");
    return `${there.origin}/${there.pathname.split("/")[1]}/${path}#${new URLSearchParams({ unsaved: this.packed })}`;
  }
}
