// Source files, with each line's heat and misses, and its ops one press away.

const LINES_PER_CHUNK = 200;
const HOT_LINES = 8;

const wordPattern = (words) => `\\b(?:${words.replaceAll(" ", "|")})\\b`;
const tokenPattern = (comment, string, keyword) => new RegExp(`(${comment})|(${string})|(${keyword})`, "g");
const PYTHON_TOKENS = tokenPattern(
  "#.*",
  String.raw`"""[^]*?"""|'''[^]*?'''|"(?:\\[^]|[^"\\\n])*"|'(?:\\[^]|[^'\\\n])*'`,
  wordPattern(
    "and as assert async await break class continue def del elif else except finally for from global if " +
      "import in is lambda nonlocal not or pass raise return try while with yield None True False",
  ),
);
const LISP_TOKENS = tokenPattern(
  String.raw`;.*|#\|[^]*?\|#`,
  String.raw`#\\.|"(?:\\[^]|[^"\\])*"`,
  String.raw`(?<=\()(?:def[\w-]+|let\*?|lambda|if|when|unless|cond|case|loop|do\w*|flet|labels|declare)(?=\s)`,
);

// Each line of `text`, as pairs of a class and some text.
function highlight(file, text) {
  const lines = [[]];
  const parts = text
    .replace(/^\ufeff/, "")
    .replace(/\r\n?/g, "\n")
    .replace(/\n$/, "");
  parts.split(/\.(lisp|lsp|cl|asd)$/.test(file) ? LISP_TOKENS : PYTHON_TOKENS).forEach((part, place) => {
    part?.split("\n").forEach((piece, number) => {
      if (number > 0) lines.push([]);
      if (piece) lines.at(-1).push([[null, "comment", "string", "keyword"][place % 4], piece]);
    });
  });
  return lines;
}

function sourceAddress(runtime, file, line) {
  const listing = listings.find((each) => each.table.runtime === runtime);
  return listing && address({ page: listing.page.id, file, line });
}

// The source files of one `lines` table.
class Listing {
  constructor(table) {
    this.table = table;
    const [cost, count] = [table.placeOf("cost"), table.placeOf("count")];
    this.heat = cost < 0 ? count : cost;
    this.misses = table.placeOf("misses");
    const places = new Set([this.heat, count, this.misses]);
    this.figures = [...places].filter((place) => place >= 0);
    this.files = lazy(() => this.index());
    this.views = new Map();
  }

  // For each file with source, the rows of each of its lines.
  index() {
    const { table } = this;
    const [file, line] = [table.placeOf("file"), table.placeOf("line")];
    const files = new Map();
    this.totalHeat = 0;
    for (const row of table.rows) {
      const [name, number, heat] = [
        table.cell(row, file),
        table.cell(row, line),
        magnitude(table.cell(row, this.heat)),
      ];
      this.totalHeat += heat;
      if (!sources.has(name)) continue;
      if (!files.has(name)) files.set(name, { name, heat: 0, lines: new Map() });
      const entry = files.get(name);
      entry.heat += heat;
      if (!entry.lines.has(number)) entry.lines.set(number, []);
      entry.lines.get(number).push(row);
    }
    return new Map([...files].sort(([, one], [, other]) => other.heat - one.heat));
  }

  sum(rows, place) {
    const values = rows.map((row) => this.table.cell(row, place)).filter(isNumber);
    return values.length > 1 ? values.reduce((sum, value) => sum + Number(value), 0) : (values[0] ?? null);
  }

  build() {
    const link = ({ name, heat }) => {
      const share = heat / (this.totalHeat || 1);
      const attributes = {
        href: address({ page: this.page.id, file: name }),
        title: name,
        style: `--share:${share * 100}%`,
      };
      const path = element("span", { class: "path" }, element("bdi", {}, name));
      return element(
        "a",
        attributes,
        path,
        sources.get(name).changed && element("em", {}, "changed"),
        show(share, "percent"),
      );
    };
    this.links = new Map([...this.files()].map(([name, file]) => [name, link(file)]));
    this.pane = element("div", { class: "file" });
    const files = element("nav", { class: "files", "aria-label": "Files" }, [...this.links.values()]);
    return element("div", { class: "listing" }, files, this.pane);
  }

  filter(words) {
    for (const [name, link] of this.links)
      link.hidden = !words.every((word) => name.toLowerCase().includes(word));
  }

  visit(parameters) {
    const file = this.files().get(parameters.get("file")) ?? this.files().values().next().value;
    if (!file) return this.pane.replaceChildren(note("No line of these files ran."));
    for (const [name, link] of this.links) link.ariaCurrent = name === file.name ? "true" : null;
    if (!this.views.has(file)) this.views.set(file, new FileView(this, file));
    this.current = this.views.get(file);
    this.pane.replaceChildren(this.current.node);
    this.links.get(file.name).scrollIntoView({ block: "nearest" });
    const hottest = parameters.has("file") ? this.current.ranked[0] : null;
    this.current.goTo(Number(parameters.get("line") ?? hottest));
  }
}

class FileView {
  constructor(listing, file) {
    Object.assign(this, { listing, file, selected: null });
    const { table, figures } = listing;
    const source = sources.get(file.name);
    const code = highlight(file.name, JSON.parse(blockText(`source-${source.number}`)));
    this.heats = new Map(
      [...file.lines].map(([line, rows]) => [line, Number(listing.sum(rows, listing.heat))]),
    );
    const heat = (line) => Math.abs(this.heats.get(line));
    this.ranked = [...this.heats.keys()]
      .filter((line) => line > 0)
      .sort((one, other) => heat(other) - heat(one));
    this.hottest = heat(this.ranked[0]) || 1;
    const length = this.ranked.reduce((last, line) => Math.max(last, line), code.length);
    this.lines = Array.from({ length }, (_, index) => this.line(index + 1, code[index] ?? []));
    const chunks = [];
    for (let start = 0; start < length; start += LINES_PER_CHUNK) {
      const lines = this.lines.slice(start, start + LINES_PER_CHUNK);
      chunks.push(element("div", { class: "chunk", style: `--lines:${lines.length}` }, lines));
    }
    const widest = (place) =>
      this.ranked.reduce(
        (most, line) => Math.max(most, this.figure(line, place).length),
        table.columns[place].title.length,
      );
    const widths = figures.map((place) => `${widest(place) + 2}ch`).join(" ");
    const titles = figures.map((place) => element("span", {}, table.columns[place].title));
    const jump = (line) =>
      element("a", { href: address({ page: listing.page.id, file: file.name, line }) }, `${line}`);
    this.node = element(
      "div",
      { style: `--figures:${widths}` },
      table.hasOther &&
        note("The table of lines was cut off, so some lines that ran have no figures.", "note warning"),
      source.changed &&
        note(
          "This file has changed since the run, so the figures may stand beside the wrong lines.",
          "note warning",
        ),
      element("p", { class: "hot" }, "Hottest lines", this.ranked.slice(0, HOT_LINES).map(jump)),
      element(
        "div",
        { class: "code" },
        element(
          "div",
          { class: "line titles" },
          titles,
          element("span", {}, "Line"),
          element("h3", { class: "path" }, element("bdi", {}, file.name)),
        ),
        chunks,
      ),
    );
  }

  figure(line, place) {
    const value = this.listing.sum(this.file.lines.get(line) ?? [], place);
    if (value === null || (place === this.listing.misses && !value)) return "";
    return (place === this.listing.misses ? "▲ " : "") + show(value, this.listing.table.columns[place].kind);
  }

  line(line, tokens) {
    const { table, figures, misses } = this.listing;
    const rows = this.file.lines.get(line);
    const cells = figures.map((place) =>
      element("span", { class: place === misses ? "miss" : null }, this.figure(line, place)),
    );
    const number = rows
      ? element("button", { class: "number", "aria-label": `Ops of line ${line}` }, `${line}`)
      : element("span", { class: "number" }, `${line}`);
    const code = element(
      "code",
      {},
      tokens.map(([kind, text]) => (kind ? element("span", { class: kind }, text) : text)),
    );
    const node = element("div", { class: "line" }, cells, number, code);
    if (rows) {
      const heat = this.heats.get(line);
      node.classList.add("opens", heat < 0 ? "cooled" : "heated");
      // The root lifts middling lines into sight beside the one that outweighs them all.
      node.style.setProperty("--heat", Math.sqrt(Math.abs(heat) / this.hottest).toFixed(3));
      disclose(number, node, () => innerTables(rows.flatMap((row) => table.inner(row))));
    }
    return node;
  }

  goTo(line) {
    this.lines[this.selected - 1]?.classList.remove("selected");
    this.selected = line;
    const node = this.lines[line - 1];
    if (!node) return;
    node.classList.add("selected");
    node.scrollIntoView({ block: "center" });
    node.querySelector("button")?.focus({ preventScroll: true });
  }

  // Goes to the next line by heat, or the one before.
  step(by) {
    this.goTo(
      this.ranked[Math.max(0, Math.min(this.ranked.indexOf(this.selected) + by, this.ranked.length - 1))],
    );
  }
}

const hasLines = (table) => table.code === "lines" && table.placeOf("line") >= 0;
const listings = sources.size ? tables.filter(hasLines).map((table) => new Listing(table)) : [];
