// The flame graph. A frame is a link to the same graph zoomed in on it, so Back zooms out.

// Narrower frames are left out until a zoom widens them.
const NARROWEST_FRAME = 1 / 600;
const NARROWEST_LABEL = 1 / 60;
const MOST_FRAMES = 5000;

class Flame {
  constructor(table) {
    this.table = table;
    this.isComparison = table.placeOf("baseInclusive") >= 0;
    this.tree = lazy(() => callTree(table));
    this.inverted = lazy(() => invertedTree(this.tree()));
    this.words = [];
  }

  address(frame, isInverted = false) {
    const zoom = frame.path.map((step) => step.parent.children().indexOf(step)).join(".");
    return address({ page: this.page.id, inverted: isInverted ? 1 : null, zoom: zoom || null });
  }

  build() {
    this.turn = element("a", { class: "control" });
    this.found = element("span", { role: "status" });
    this.graph = element("div", { class: "flame", mouseleave: () => this.describe(this.zoomed) });
    this.detail = element("p", { class: "detail" });
    const legend = this.isComparison
      ? "Red costs more in the head and green less. A frame is as wide as the dearer of its two sides."
      : "A frame is as wide as its cost with all that it called. Press one to zoom in.";
    const tools = element("p", { class: "tools" }, this.turn, this.found);
    return element(
      "div",
      {},
      tools,
      this.detail,
      this.graph,
      note(legend),
      this.table.notes.map((text) => note(text)),
    );
  }

  visit(parameters) {
    this.isInverted = parameters.has("inverted");
    this.zoomed = this.isInverted ? this.inverted() : this.tree().root;
    for (const step of parameters.get("zoom")?.split(".") ?? []) {
      this.zoomed = this.zoomed.children()[Number(step)] ?? this.zoomed;
    }
    this.turn.href = this.address(this.tree().root, !this.isInverted);
    this.turn.textContent = this.isInverted ? "Callers first" : "Invert";
    const hadFocus = this.graph.contains(document.activeElement);
    this.draw();
    if (hadFocus) this.graph.querySelector("[aria-current]").focus({ preventScroll: true });
  }

  filter(words) {
    this.words = words;
    this.draw();
  }

  matches(frame) {
    return this.words.length > 0 && frame.parent && this.words.every((word) => frame.label.includes(word));
  }

  draw() {
    const { zoomed } = this;
    const above = [];
    for (let frame = zoomed.parent; frame; frame = frame.parent) above.unshift(frame);
    const placed = above.map((frame, depth) => ({ frame, depth, left: 0, width: 1 }));
    placed.push({ frame: zoomed, depth: above.length, left: 0, width: 1 });
    for (let next = above.length; next < placed.length && placed.length < MOST_FRAMES; next++) {
      let { frame, depth, left } = placed[next];
      for (const child of frame.children()) {
        const width = child.width / zoomed.width;
        if (!(width >= NARROWEST_FRAME)) break;
        placed.push({ frame: child, depth: depth + 1, left, width });
        left += width;
      }
    }
    this.graph.style.setProperty("--levels", placed.at(-1).depth + 1);
    this.graph.classList.toggle("searched", this.words.length > 0);
    this.graph.replaceChildren(...placed.map((place) => this.box(place, place.depth < above.length)));
    this.describe(zoomed);
    this.found.textContent = this.words.length ? this.aboutMatches() : "";
  }

  box({ frame, depth, left, width }, isAbove) {
    const change = growth(frame.all) / (frame.width || 1);
    const colour = this.isComparison
      ? `--tint:var(${change < 0 ? "--cool" : "--worse"});--strength:${Math.sqrt(Math.abs(change)).toFixed(3)}`
      : `--tint:var(--part-${frame.file ? hashOf(frame.file) % (PART_COLOURS - 1) : PART_COLOURS - 1})`;
    const describe = () => this.describe(frame);
    const attributes = {
      href: this.address(frame, this.isInverted),
      class: `${isAbove ? "above" : ""} ${this.matches(frame) ? "match" : ""}`,
      style: `left:${left * 100}%;width:${width * 100}%;--level:${depth};${colour}`,
      "aria-current": frame === this.zoomed ? "true" : null,
      "aria-label": frame.name,
      tabindex: width < NARROWEST_LABEL ? -1 : null,
      mouseenter: describe,
      focus: describe,
    };
    return element("a", attributes, width >= NARROWEST_LABEL && frame.name);
  }

  // Cost under two matching frames counts once.
  aboutMatches() {
    const [costs, covered] = [[0, 0], new Set()];
    for (const frame of this.tree().frames) {
      if (covered.has(frame.parent)) covered.add(frame);
      else if (this.matches(frame)) (covered.add(frame), addCosts(costs, frame.all));
    }
    return covered.size ? `Matches, with all that they called: ${this.figure(costs)}` : "No frame matches.";
  }

  figure(costs) {
    const [base, head] = this.tree().root.all;
    return this.isComparison
      ? `${show(growth(costs), "delta")} (${show(growth(costs) / (base || 1), "change")} of the total)`
      : `${show(costs[1], "number")} (${show(costs[1] / (head || 1), "percent")})`;
  }

  place({ file, line }) {
    const href = sourceAddress(this.table.runtime, file, line);
    return file && element(href ? "a" : "span", { href: href || null }, line ? `${file}:${line}` : file);
  }

  describe(frame) {
    const hasOwn = frame.parent && !this.isInverted;
    const figures = [
      this.figure(frame.all),
      this.isComparison && frame.all.map(FORMATS.number).join(" → "),
      hasOwn && `own ${this.figure(frame.own)}`,
      frame.calls !== null &&
        `${show(frame.calls, "number")} ${this.table.columns[this.table.placeOf("count")].title.toLowerCase()}`,
    ];
    this.detail.replaceChildren(
      element("span", {}, element("b", {}, frame.name), " ", this.place(frame)),
      element("span", {}, figures.filter((figure) => figure).join(" · ")),
    );
  }
}

const hashOf = (text) => [...text].reduce((hash, letter) => (hash * 31 + letter.codePointAt(0)) >>> 0, 0);

const flames = tables.filter(({ code }) => code === "calls").map((table) => new Flame(table));
