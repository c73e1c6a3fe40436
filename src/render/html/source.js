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
  return listing?.files().has(file) && address({ page: listing.page.id, file, line });
}

// The source files of one `lines` table.
class Listing {
  constructor(table) {
    this.table = table;
    const [cost, count] = [table.placeOf("cost"), table.placeOf("count")];
    this.heat = cost < 0 ? count : cost;
    this.misses = table.placeOf("misses");
    const inclusive = table.placeOf("inclusive");
    const places = new Set([this.heat, inclusive < 0 ? count : inclusive, this.misses]);
    this.figures = [...places].filter((place) => place >= 0);
    this.files = lazy(() => this.index());
    this.views = new Map();
  }

  // For each file, the rows of each of its lines. Those of deleted lines are apart: their numbers are now others'.
  index() {
    const { table } = this;
    const [file, line, deleted] = ["file", "line", "deleted"].map((meaning) => table.placeOf(meaning));
    const files = new Map();
    this.totalHeat = 0;
    for (const row of table.rows) {
      const [name, number, heat] = [
        table.cell(row, file),
        table.cell(row, line),
        magnitude(table.cell(row, this.heat)),
      ];
      this.totalHeat += heat;
      if (!name || !isNumber(number)) continue;
      if (!files.has(name)) files.set(name, { name, heat: 0, lines: new Map(), deleted: [] });
      const entry = files.get(name);
      entry.heat += heat;
      if (table.cell(row, deleted)) {
        entry.deleted.push(row);
        continue;
      }
      if (!entry.lines.has(number)) entry.lines.set(number, []);
      entry.lines.get(number).push(row);
    }
    return new Map([...files].sort(([, one], [, other]) => other.heat - one.heat));
  }

  // Whether rows with figures were left out. A comparison also leaves out those that did not change.
  get isCutOff() {
    const { table } = this;
    return table.hasOther && this.figures.some((place) => magnitude(table.cell(table.length, place)) > 0);
  }

  build() {
    const link = ({ name, heat }) => {
      const share = heat / (this.totalHeat || 1);
      const attributes = {
        href: address({ page: this.page.id, file: name }),
        title: name,
        style: `--share:${share * 100}%`,
      };
      const state = !sources.has(name)
        ? element("small", {}, "no source")
        : sources.get(name).changed && element("em", {}, "changed");
      return element("a", attributes, filePath(name), state, show(share, "percent"));
    };
    this.links = new Map([...this.files()].map(([name, file]) => [name, link(file)]));
    this.pane = element("div", { class: "file" });
    this.nothing = Object.assign(note("No file's name matches the filter."), { hidden: true });
    const files = element(
      "nav",
      { class: "files", "aria-label": "Files" },
      [...this.links.values()],
      this.nothing,
    );
    return element("div", { class: "listing" }, files, this.pane);
  }

  filter(words) {
    for (const [name, link] of this.links)
      link.hidden = !words.every((word) => name.toLowerCase().includes(word));
    this.nothing.hidden = !words.length || [...this.links.values()].some((link) => !link.hidden);
  }

  visit(parameters) {
    const names = [...this.files().keys()];
    const wanted = parameters.get("file") ?? names.find((name) => sources.has(name)) ?? names[0];
    const file = this.files().get(wanted);
    for (const [name, link] of this.links) link.ariaCurrent = name === wanted ? "true" : null;
    if (!file) {
      this.current = null;
      const lack = wanted ? `This report has no figures for ${wanted}.` : "No line has figures.";
      return this.pane.replaceChildren(element("p", { class: "note warning" }, lack));
    }
    if (!this.views.has(file)) this.views.set(file, new FileView(this, file));
    this.current = this.views.get(file);
    if (this.pane.firstChild !== this.current.node) this.pane.replaceChildren(this.current.node);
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
    const code = source ? highlight(file.name, JSON.parse(blockText(`source-${source.number}`))) : [];
    this.heats = new Map(
      [...file.lines].map(([line, rows]) => [line, Number(table.sum(rows, listing.heat))]),
    );
    const heat = (line) => Math.abs(this.heats.get(line));
    this.ranked = [...this.heats.keys()]
      .filter((line) => line > 0)
      .sort((one, other) => heat(other) - heat(one));
    this.hottest = heat(this.ranked[0]) || 1;
    const numbers = [...new Set([...code.map((_, index) => index + 1), ...this.ranked])].sort(
      (one, other) => one - other,
    );
    this.lines = new Map(
      numbers.map((line) => [line, this.line(line, code[line - 1] ?? this.standIn(line))]),
    );
    const chunks = [];
    for (let start = 0; start < numbers.length; start += LINES_PER_CHUNK) {
      const lines = numbers.slice(start, start + LINES_PER_CHUNK).map((line) => this.lines.get(line));
      chunks.push(element("div", { class: "chunk", style: `--lines:${lines.length}` }, lines));
    }
    const widest = (place) =>
      this.ranked.reduce(
        (most, line) => Math.max(most, this.figure(line, place).length),
        table.columns[place].title.length,
      );
    const widths = figures.map((place) => `${widest(place) + 2}ch`);
    const titles = figures.map((place, rank) =>
      element("span", { class: rank ? "minor" : null }, table.columns[place].title),
    );
    const jump = (line) =>
      element("a", { href: address({ page: listing.page.id, file: file.name, line }) }, `${line}`);
    this.node = element(
      "div",
      { style: `--figures:${widths.join(" ")};--main-figure:${widths[0]}` },
      !source &&
        note(
          "The page does not have this file's text: it is missing, too large or private, or is no file.",
          "note warning",
        ),
      listing.isCutOff &&
        note("The table of lines was cut off, so some lines that ran have no figures.", "note warning"),
      source?.changed &&
        note(
          "This file has changed since the run, so the figures may stand beside the wrong lines.",
          "note warning",
        ),
      element("p", { class: "hot" }, "Hottest lines", this.ranked.slice(0, HOT_LINES).map(jump)),
      file.deleted.length > 0 && this.deleted(),
      element(
        "div",
        { class: "code" },
        element(
          "div",
          { class: "line titles" },
          titles,
          element("span", {}, "Line"),
          filePath(file.name, "h3"),
        ),
        chunks,
      ),
    );
  }

  // What is shown for a line whose text is not known: its functions.
  standIn(line) {
    const { table } = this.listing;
    return [
      [
        "comment",
        this.file.lines
          .get(line)
          .map((row) => `in ${table.meant(row, "function")}`)
          .join(", "),
      ],
    ];
  }

  deleted() {
    const { table, heat } = this.listing;
    const entry = (row) =>
      element("span", {}, `${table.meant(row, "line")}: ${show(table.cell(row, heat), "delta")}`);
    const rest = this.file.deleted.slice(HOT_LINES);
    const others = rest.length > 0 && `${rest.length} more: ${show(table.sum(rest, heat), "delta")}`;
    return element(
      "p",
      { class: "hot deleted" },
      "Deleted lines, by their old numbers",
      this.file.deleted.slice(0, HOT_LINES).map(entry),
      others,
    );
  }

  figure(line, place) {
    const value = this.listing.table.sum(this.file.lines.get(line) ?? [], place);
    if (value === null || (place === this.listing.misses && !value)) return "";
    return (place === this.listing.misses ? "▲ " : "") + show(value, this.listing.table.columns[place].kind);
  }

  line(line, tokens) {
    const { table, figures, misses } = this.listing;
    const rows = this.file.lines.get(line);
    const cells = figures.map((place, rank) =>
      element(
        "span",
        { class: `${place === misses ? "miss" : ""} ${rank ? "minor" : ""}` },
        this.figure(line, place),
      ),
    );
    const number = rows
      ? element("button", { class: "number", "aria-label": `Ops of line ${line}` }, `${line}`)
      : element("span", { class: "number" }, `${line}`);
    const code = element(
      "code",
      {},
      tokens.map(([kind, text]) => (kind ? element("span", { class: kind }, text) : text)),
    );
    const node = element("div", { class: "line", click: () => this.choose(line) }, cells, number, code);
    if (rows) {
      const heat = this.heats.get(line);
      node.classList.add("opens", heat < 0 ? "cooled" : "heated");
      // The root lifts middling lines into sight beside the one that outweighs them all.
      node.style.setProperty("--heat", Math.sqrt(Math.abs(heat) / this.hottest).toFixed(3));
      disclose(number, node, () => innerTables(rows.flatMap((row) => table.inner(row))));
    }
    return node;
  }

  // Marks `line`, and puts it in the address.
  choose(line) {
    this.lines.get(this.selected)?.classList.remove("selected");
    this.selected = line;
    const node = this.lines.get(line);
    node?.classList.add("selected");
    if (node)
      history.replaceState(null, "", address({ page: this.listing.page.id, file: this.file.name, line }));
    return node;
  }

  goTo(line) {
    const node = this.choose(line);
    if (!node) return;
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
const listings = tables.filter(hasLines).map((table) => new Listing(table));
